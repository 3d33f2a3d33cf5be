"""The arguments of a Python peer."""

from dataclasses import dataclass
from typing import Any


@dataclass
class Job:
    """As bench_job. `values` and `values2` are `in` and `in2` as numpy arrays."""

    n: int
    values: Any
    values2: Any
    threads: int
    variant: int
    args: list[int]
    float_args: list[float]
