"""Where jobs run: side by side on this machine, or through submitit."""

import os
import threading
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any, Protocol

import submitit
import torch

from ..corpus.parallel import available_cores
from .config import Config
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


class _Requeueable(submitit.helpers.Checkpointable):
    """At a time limit or pre-emption, SLURM runs it again, and the run resumes."""

    def __call__(self, job: Job) -> str | None:
        return job.execute({}, threading.Event())


class Submitit:
    def __init__(self, cluster: str, config: Config, sweep: Path, slots: int) -> None:
        if "timeout_min" not in config.submitit:
            raise config.error(
                "submitit.timeout_min", "missing; under [submitit], give a job's time in minutes"
            )
        for name in ("nodes", "tasks_per_node"):
            if config.submitit.get(name, 1) != 1:
                raise config.error(f"submitit.{name}", "a run is one process; leave the key out")
        try:
            self._executor = submitit.AutoExecutor(sweep / "submitit", cluster=cluster)
        except RuntimeError as error:
            raise config.error("--cluster", f"{error} Leave out --cluster to run here.") from error
        for name, value in {"name": "alphadm", **config.submitit}.items():
            try:
                self._executor.update_parameters(**{name: value})
            except (NameError, AssertionError, ValueError) as error:
                raise config.error(f"submitit.{name}", " ".join(str(error).split())) from error
        self.slots = slots
        self._jobs: dict[int, Any] = {}

    def start(self, job: Job, slot: int) -> None:
        self._jobs[slot] = self._executor.submit(_Requeueable(), job)

    def is_done(self, slot: int) -> bool:
        return bool(self._jobs[slot].done())

    def failure(self, slot: int) -> str | None:
        job = self._jobs.pop(slot)
        if job.exception() is not None:
            return f"job {job.job_id} did not finish; see {job.paths.stderr}"
        return job.result()

    def stop(self) -> None:
        for job in self._jobs.values():
            job.cancel(check=False)
