"""numpy's selection."""

from typing import Any

import numpy as np
from job import Job


def median(job: Job) -> Any:
    return np.quantile(job.values, [0.5])
