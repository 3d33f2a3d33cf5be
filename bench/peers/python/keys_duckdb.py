"""DuckDB's group-by, on a table in its own in-memory storage."""

from typing import Any

import duckdb
from job import Job
from unordered_groups import UnorderedGroups

QUERY = """
    SELECT key, sum(value) AS sum, avg(value) AS mean, min(value) AS min, max(value) AS max
    FROM records GROUP BY key
"""


def load_input(job: Job) -> Any:
    connection = duckdb.connect(config={"threads": job.threads})
    connection.register("arrays", {"key": job.values, "value": job.values2})
    connection.execute("CREATE TABLE records AS SELECT * FROM arrays")
    return connection


def aggregate(connection: Any) -> UnorderedGroups:
    return UnorderedGroups(connection.execute(QUERY).fetchnumpy())
