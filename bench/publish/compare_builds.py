"""Compares two builds of libfj.so, case by case, without the peers.

Each case runs in two consecutive processes of BENCH, which preload one library each. The order
alternates between cases, so that drift favours neither. A ratio above 1 means that NEW is slower.
"""

import argparse
import os
import statistics
import subprocess
import tempfile
from collections import defaultdict
from pathlib import Path

from results import format_time, read_cases


def measure_case(bench: Path, library: Path, name: str, repetition_count: int) -> float:
    with tempfile.NamedTemporaryFile(suffix=".csv") as output:
        options = ["--no-peers", "--repetitions", str(repetition_count), "--csv", output.name]
        subprocess.run(
            [bench, *options, name],
            env=os.environ | {"LD_PRELOAD": str(library)},
            stdout=subprocess.DEVNULL,
            check=True,
        )
        return next(case.libfj.ns for case in read_cases(Path(output.name)) if case.name == name)


def resolve_file(text: str) -> Path:
    # The dynamic linker would ignore a missing LD_PRELOAD library, and every ratio would be 1.
    if not Path(text).is_file():
        raise argparse.ArgumentTypeError(f"{text} is not a file")
    return Path(text).resolve()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repetitions", type=int, default=3, help="samples per library (3)")
    for name in ("bench", "old", "new"):
        parser.add_argument(name, metavar=name.upper(), type=resolve_file)
    parser.add_argument("filters", metavar="FILTER", nargs="*")
    args = parser.parse_args()

    names = subprocess.check_output([args.bench, "--list", *args.filters], text=True).splitlines()
    family_ratios = defaultdict(list)
    print(f"{'case':46} {'old':>9} {'new':>9} new/old")
    for index, name in enumerate(names):
        step = -1 if index % 2 else 1
        old_ns, new_ns = [
            measure_case(args.bench, library, name, args.repetitions)
            for library in (args.old, args.new)[::step]
        ][::step]
        # A CPU time can be zero.
        ratio = max(new_ns, 1) / max(old_ns, 1)
        family_ratios[name.split("/")[0]].append(ratio)
        print(
            f"{name:46} {format_time(old_ns):>9} {format_time(new_ns):>9} {ratio:7.2f}", flush=True
        )
    for family, ratios in family_ratios.items():
        print(f"{family}: geometric mean {statistics.geometric_mean(ratios):.3f}")


if __name__ == "__main__":
    main()
