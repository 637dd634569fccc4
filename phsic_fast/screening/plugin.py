"""How a job lives on a Dask worker. Importing this needs dask.distributed."""

import threading
from typing import Any

from distributed import WorkerPlugin

from .job import Job


class JobPlugin(WorkerPlugin):  # type: ignore[misc]
    def __init__(self, job: Job) -> None:
        self.job = job

    def setup(self, worker: Any) -> None:
        self.cancelled = threading.Event()

    def teardown(self, worker: Any) -> None:
        self.cancelled.set()  # Dask cannot stop a running task, so the task looks at this
