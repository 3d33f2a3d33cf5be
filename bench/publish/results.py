"""Reads the benchmark's CSV, which has one line for each implementation of each case."""

import csv
import re
from dataclasses import dataclass, field
from pathlib import Path

LIBRARY_NAMES = {
    "libgomp": "OpenMP (libgomp)",
    "libomp": "OpenMP (libomp)",
    "vqsort": "vqsort, 1 thread",
    "serial": "serial code",
    "tbb": "oneTBB",
    "rayon": "Rayon",
    "java": "Java",
    "ips4o": "IPS4o",
    "pthreadpool": "pthreadpool",
    "boost": "boost-histogram",
    "fast": "fast-histogram",
    "polars": "Polars",
    "duckdb": "DuckDB",
}


@dataclass
class Measurement:
    label: str
    role: str
    ns: float
    line_count: int

    @property
    def summary(self) -> str:
        """The time, and the lines of code if they were counted."""
        return format_time(self.ns) + (f", {self.line_count} lines" if self.line_count else "")

    @property
    def library_name(self) -> str:
        """The label without its function: "numpy" for "python sort_numpy.median"."""
        if match := re.match(r"python \w+_(\w+)\.", self.label):
            return LIBRARY_NAMES.get(match[1], match[1])
        return LIBRARY_NAMES.get(self.label.split()[0], self.label)


@dataclass
class Case:
    name: str
    thread_count: int
    tier: str
    element_count: int
    measurements: list[Measurement] = field(default_factory=list)

    @property
    def family(self) -> str:
        return self.name.split("/")[0]

    @property
    def libfj(self) -> Measurement:
        return self.measurements[0]

    @property
    def reference(self) -> Measurement | None:
        """The fastest peer, informational or not, or the bandwidth bound if it is the baseline.

        Measurements of libfj itself, with other inputs, options or compilers, are excluded.
        """
        candidates = [
            entry
            for entry in self.measurements
            if entry.role in ("baseline", "peer", "informational")
            and not entry.label.startswith(("libfj", "grain ", "clang with libfj"))
        ]
        return min(candidates, key=lambda entry: entry.ns) if candidates else None

    @property
    def speedup(self) -> float:
        """The reference's time divided by libfj's, or 0 without a reference."""
        reference = self.reference
        return 0 if reference is None else reference.ns / self.libfj.ns

    @property
    def is_bandwidth_relative(self) -> bool:
        return self.reference is not None and self.reference.label.endswith(" bandwidth")

    @property
    def is_slower_than_peer(self) -> bool:
        return 0 < self.speedup < 0.995 and not self.is_bandwidth_relative


def read_cases(path: Path) -> list[Case]:
    cases: dict[str, Case] = {}
    with path.open(newline="") as file:
        for line in csv.DictReader(file):
            name = line["case"]
            if line["result"] == "WRONG":
                raise SystemExit(f"{path}: case {name} computed a wrong result")
            case = cases.setdefault(
                name, Case(name, int(line["threads"]), line["tier"], int(line["n"]))
            )
            line_count = int(line.get("line_count", 0))
            case.measurements.append(
                Measurement(line["implementation"], line["role"], float(line["ns"]), line_count)
            )
    return list(cases.values())


def format_time(ns: float) -> str:
    scale, unit = next(
        (scale, unit)
        for scale, unit in ((1, "ns"), (1e3, "µs"), (1e6, "ms"), (1e9, "s"))
        if ns < 999.5 * scale or unit == "s"
    )
    return f"{ns / scale:.3g} {unit}"
