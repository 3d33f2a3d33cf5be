"""boost-histogram, on as many threads as libfj. histogram_job.h defines the job's arguments."""

from typing import Any

from boost_histogram import Histogram, axis, storage
from job import Job


def make_regular_axis(job: Job, **options: Any) -> Any:
    return axis.Regular(job.args[0], job.float_args[0], job.float_args[1], **options)


def fill_counts(job: Job, *axes: Any) -> Any:
    coordinates = [job.values, job.values2][: len(axes)]
    return Histogram(*axes, storage=storage.Int64()).fill(*coordinates, threads=job.threads).view()


def fill_sums(job: Job, bins: Any) -> Any:
    return Histogram(bins).fill(job.values, weight=job.values2, threads=job.threads).view()


def uniform(job: Job) -> Any:
    return fill_counts(job, make_regular_axis(job))


def log(job: Job) -> Any:
    return fill_counts(job, make_regular_axis(job, transform=axis.transform.log))


def edges(job: Job) -> Any:
    return fill_counts(job, axis.Variable(job.values2))


def points(job: Job) -> Any:
    return fill_counts(job, make_regular_axis(job), make_regular_axis(job))


def weighted(job: Job) -> Any:
    return fill_sums(job, make_regular_axis(job))


def group_sum(job: Job) -> Any:
    return fill_sums(job, axis.Integer(0, job.args[0]))
