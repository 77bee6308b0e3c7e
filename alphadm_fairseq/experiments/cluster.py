"""Runs jobs through submitit, and survives pre-emption, time limits and a full queue."""

import re
import signal
import sys
import threading
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import submitit
from submitit.core.utils import FailedJobError, FailedSubmissionError
from submitit.slurm.slurm import SlurmInfoWatcher

from .config import Config
from .job import Job

# Seconds: between calls of sacct, until a state counts as final, and between rejected submissions.
# SLURM may requeue a job after it has ended, so a state must hold until the next call.
_REFRESH, _SETTLE, _RETRY = 20, 45, 30
# From SLURM's "Job State Codes". Every other state, such as SUSPENDED, is of a job that is alive.
_INTERRUPTED = {"PREEMPTED", "NODE_FAIL", "BOOT_FAIL"}
_ENDED = _INTERRUPTED | {"COMPLETED", "CANCELLED", "FAILED", "TIMEOUT", "OUT_OF_MEMORY", "DEADLINE"}
_BUSY = re.compile("MaxSubmit|GrpSubmit|timed out|Unable to contact|temporarily")  # from sbatch
_PROCESSES = re.compile(r"(slurm_|local_)?(nodes|n?tasks(_per_\w+)?|array)")


class _Task(submitit.helpers.Checkpointable):
    """On the node. Shortly before the time limit, submitit requeues it, and the run resumes."""

    def __call__(self, job: Job) -> str | None:
        if submitit.JobEnvironment().global_rank > 0:  # srun's arguments may start several
            return None
        # SLURM pre-empts with SIGTERM. submitit ignores it, and would then store the death of our
        # command as the job's result.
        signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))
        return job.execute({}, threading.Event())


class _Watcher(SlurmInfoWatcher):
    def is_done(self, job_id: str, mode: str = "standard") -> bool:
        """submitit takes states such as SUSPENDED for the end, and never asks about them again."""
        return False


@dataclass
class _Attempt:
    job: Job
    saved: int = 0  # the run's `last_saved` when it was submitted
    submitted: Any = None  # submitit's job; None while it waits for room in the queue
    ended_at: float | None = None
    failure: str | None = None


def _executor(cluster: str, config: Config, folder: Path) -> submitit.AutoExecutor:
    if "timeout_min" not in config.submitit:
        raise config.error(
            "submitit.timeout_min", "missing; under [submitit], give a job's time in minutes"
        )
    for key, given in config.submitit.items():
        for name, value in given.items() if isinstance(given, dict) else [(key, given)]:
            if _PROCESSES.fullmatch(name.replace("-", "_")) and str(value) != "1":
                raise config.error(f"submitit.{key}", f"a run is one process; leave out {name}")
    if "%" in str(folder.absolute()):
        raise config.error("--cluster", f"the % in {folder.absolute()} is a pattern; rename --out")
    try:
        executor = submitit.AutoExecutor(folder, cluster=cluster)
    except RuntimeError as error:
        raise config.error("--cluster", f"{error} Leave out --cluster to run here.") from error
    for name, value in {"name": "alphadm", **config.submitit}.items():
        try:
            executor.update_parameters(**{name: value})
        except (NameError, AssertionError, TypeError, ValueError) as error:
            raise config.error(f"submitit.{name}", " ".join(str(error).split())) from error
    return executor


class Cluster:
    def __init__(self, cluster: str, config: Config, sweep: Path, slots: int) -> None:
        self.slots = slots
        self._executor = _executor(cluster, config, sweep / "submitit")
        self._watcher = _Watcher(delay_s=_REFRESH)
        self._attempts: dict[int, _Attempt] = {}
        self._retry_at = 0.0

    def start(self, job: Job, slot: int) -> None:
        self._attempts[slot] = _Attempt(job)

    def is_done(self, slot: int) -> bool:
        attempt = self._attempts[slot]
        if attempt.submitted is None:
            self._submit(attempt)
            return attempt.failure is not None
        submitted = attempt.submitted
        if not submitted.done():
            state = self._final_state(attempt)
        elif submitted.exception() is None:
            attempt.failure = submitted.result()
            return True
        else:  # It has used up its requeues, or the cluster allows none.
            state = "INCOMPLETE"
        if state is None:
            return False
        advanced = attempt.job.last_saved() != attempt.saved
        if state in _INTERRUPTED or (advanced and state != "CANCELLED"):
            submitted.cancel(check=False)  # in case SLURM requeues it after all
            self.start(attempt.job, slot)
            return False
        attempt.failure = f"job {submitted.job_id} ended as {state} (see {submitted.paths.stderr})"
        if state in ("TIMEOUT", "INCOMPLETE"):
            attempt.failure += "; if time ran out, raise timeout_min or save more often"
        return True

    def _submit(self, attempt: _Attempt) -> None:
        if time.monotonic() < self._retry_at:
            return
        attempt.saved = attempt.job.last_saved()
        try:
            attempt.submitted = self._executor.submit(_Task(), attempt.job)
        except (FailedJobError, FailedSubmissionError) as error:
            # While other jobs of ours are queued, the same settings have been accepted.
            if _BUSY.search(str(error)) or any(x.submitted for x in self._attempts.values()):
                self._retry_at = time.monotonic() + _RETRY
                print(f"{attempt.job.label}: submitting again in {_RETRY} s", file=sys.stderr)
            else:
                attempt.failure = f"{' '.join(str(error).split())}; check the config's [submitit]"
        else:
            attempt.submitted.watcher = self._watcher

    @staticmethod
    def _final_state(attempt: _Attempt) -> str | None:
        state: str = attempt.submitted.state.split()[0]  # as in "CANCELLED by 1000"
        now, since = time.monotonic(), attempt.ended_at
        attempt.ended_at = (since or now) if state in _ENDED else None
        return state if since and state in _ENDED and now > since + _SETTLE else None

    def failure(self, slot: int) -> str | None:
        return self._attempts.pop(slot).failure

    def stop(self) -> None:
        for attempt in self._attempts.values():
            if attempt.submitted is not None:
                attempt.submitted.cancel(check=False)
