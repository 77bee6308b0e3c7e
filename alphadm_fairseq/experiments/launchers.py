"""What a sweep needs of the place where its jobs run, and running them on this machine."""

import os
import threading
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Protocol

import torch

from ..common.processes import available_cores
from .job import Job


class Launcher(Protocol):
    slots: int  # how many jobs may run at once

    def start(self, job: Job, slot: int) -> None: ...

    def is_done(self, slot: int) -> bool: ...

    def failure(self, slot: int) -> str | None:
        """Why the slot's finished job failed, if it did."""

    def stop(self) -> None:
        """Ends every job that is still running."""


class Local:
    """One job a GPU, or without one a job a core, unless `slots` says otherwise."""

    def __init__(self, slots: int | None, jobs: int) -> None:
        visible = os.environ.get("CUDA_VISIBLE_DEVICES")
        count = torch.cuda.device_count()
        self._gpus = visible.split(",")[:count] if visible else [*map(str, range(count))]
        self.slots = max(min(slots or count or available_cores(), jobs), 1)
        self._pool, self._stop = ThreadPoolExecutor(self.slots), threading.Event()
        self._futures: dict[int, Future[str | None]] = {}

    def environment(self, slot: int) -> dict[str, str]:
        threads = os.environ.get("OMP_NUM_THREADS", str(max(available_cores() // self.slots, 1)))
        gpu = {"CUDA_VISIBLE_DEVICES": self._gpus[slot % len(self._gpus)]} if self._gpus else {}
        return {"OMP_NUM_THREADS": threads, **gpu}

    def start(self, job: Job, slot: int) -> None:
        self._futures[slot] = self._pool.submit(job.execute, self.environment(slot), self._stop)

    def is_done(self, slot: int) -> bool:
        return self._futures[slot].done()

    def failure(self, slot: int) -> str | None:
        return self._futures[slot].result()

    def stop(self) -> None:
        self._stop.set()
        self._pool.shutdown()
