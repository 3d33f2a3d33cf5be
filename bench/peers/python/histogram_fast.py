"""fast-histogram. histogram_job.h defines the job's arguments."""

from typing import Any

from fast_histogram import histogram1d, histogram2d
from job import Job


def uniform(job: Job) -> Any:
    return histogram1d(job.values, job.args[0], job.float_args[:2])


def weighted(job: Job) -> Any:
    return histogram1d(job.values, job.args[0], job.float_args[:2], weights=job.values2)


def points(job: Job) -> Any:
    return histogram2d(job.values, job.values2, job.args[0], [job.float_args[:2]] * 2)
