"""numpy's histograms. histogram_job.h defines the job's arguments."""

from typing import Any

import numpy
from job import Job


def uniform(job: Job) -> Any:
    return numpy.histogram(job.values, job.args[0], (job.float_args[0], job.float_args[1]))[0]


def edges(job: Job) -> Any:
    return numpy.histogram(job.values, job.values2)[0]


def group_sum(job: Job) -> Any:
    return numpy.bincount(job.values, job.values2, job.args[0])
