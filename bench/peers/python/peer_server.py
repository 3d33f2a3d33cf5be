"""Runs Python peers for the harness. harness/remote.c describes the messages.

The peer "module.function" takes a Job and returns its result, which is converted to the case's
output type after the clock has stopped. A module that cannot be imported is skipped. If the
module defines `load_input`, that converts the Job to the peer's argument before the clock starts.
"""

import importlib
import os
import sys
import time
from typing import Any

from job import Job

DTYPES = {f"{kind}{8 * size}": f"{kind}{size}" for kind in "iuf" for size in (1, 2, 4, 8)}


def restrict_cpu_features() -> None:
    """Restricts numpy to libfj's tier. numpy ignores unknown feature names."""
    avx512 = "X86_V4 AVX512F AVX512CD AVX512_SKX AVX512_CLX AVX512_CNL AVX512_ICL AVX512_SPR"
    disabled = {"avx2": avx512, "baseline": f"{avx512} X86_V3 AVX F16C FMA3 AVX2"}
    os.environ["NPY_DISABLE_CPU_FEATURES"] = disabled.get(os.environ.get("FJ_ISA", ""), "")
    for name in ("OPENBLAS_NUM_THREADS", "POLARS_MAX_THREADS"):
        os.environ[name] = os.environ["OMP_NUM_THREADS"]


def read_copies(numpy: Any, type_name: str, size: int, copy_count: int) -> Any:
    data = numpy.empty(size * copy_count, "u1")
    sys.stdin.buffer.readinto(data)  # type: ignore[attr-defined]
    values = data.view(DTYPES[type_name])
    return values.reshape(copy_count, values.size // copy_count)


def handle_request(fields: list[str], inputs: dict[str, Any]) -> bytes:
    name, type1, type2, out_type = fields[0], fields[6], fields[8], fields[10]
    call_count, copy_count, has_inputs, threads, n = map(int, fields[1:6])
    size1, size2, out_size = int(fields[7]), int(fields[9]), int(fields[11])
    try:
        numpy = importlib.import_module("numpy")
    except ImportError:
        sys.stdin.buffer.read((size1 + size2) * copy_count * has_inputs)
        return b"-1\n"
    if has_inputs:
        inputs["first"] = read_copies(numpy, type1, size1, copy_count)
        inputs["second"] = read_copies(numpy, type2, size2, copy_count)
    module, function = name.split(".")
    try:
        peer = getattr(importlib.import_module(module), function)
        load_input = getattr(sys.modules[module], "load_input", lambda job: job)
        args, float_args = [*map(int, fields[13:17])], [*map(float, fields[17:21])]
        jobs = [
            load_input(Job(n, first, second, threads, int(fields[12]), args, float_args))
            for first, second in zip(inputs["first"], inputs["second"], strict=True)
        ]
        results = [None] * copy_count
        start = time.perf_counter_ns()
        for call in range(call_count):
            results[call % copy_count] = peer(jobs[call % copy_count])
        elapsed_ns = time.perf_counter_ns() - start
    except ModuleNotFoundError as missing:
        if missing.name == module:
            raise
        return b"-1\n"
    out = b"".join(
        numpy.asarray(r).astype(DTYPES[out_type]).tobytes() for r in results[:call_count]
    )
    if len(out) != out_size * min(call_count, copy_count):
        sys.exit(f"{name} returned {len(out)} bytes; expected {out_size} per call")
    return b"%d\n" % elapsed_ns + out.ljust(out_size * copy_count, b"\0")


def main() -> None:
    restrict_cpu_features()
    inputs: dict[str, Any] = {}
    while line := sys.stdin.buffer.readline():
        sys.stdout.buffer.write(handle_request(line.decode().split(), inputs))
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    main()
