"""Polars' group-by, with its in-memory and its streaming engine."""

from typing import Any

import polars as pl
from job import Job
from unordered_groups import UnorderedGroups


def load_input(job: Job) -> Any:
    value = pl.col("value")
    frame = pl.DataFrame({"key": job.values, "value": job.values2})
    return (
        frame.lazy()
        .group_by("key")
        .agg(sum=value.sum(), mean=value.mean(), min=value.min(), max=value.max())
    )


def aggregate(query: Any) -> UnorderedGroups:
    return UnorderedGroups(query.collect(engine="in-memory"))


def aggregate_streaming(query: Any) -> UnorderedGroups:
    return UnorderedGroups(query.collect(engine="streaming"))
