"""Runs a sweep's unfinished jobs, and shows how far they are."""

import shutil
import sys
import time
from collections.abc import Sequence

from tqdm import tqdm

from ..atomic import write_whole
from .job import Job
from .launchers import Launcher

_POLL, _REDRAW_LIVE, _REDRAW_LOG = 0.2, 2.0, 60.0  # seconds
_TRAINING = 0.95  # of a run's time; the rest is decoding


class _Display:
    """On standard error: a live bar on a terminal, and a line a minute in a log."""

    def __init__(self, jobs: Sequence[Job]) -> None:
        self._before = {job.run.name: _TRAINING * job.share_trained() for job in jobs}
        self._ended: list[Job] = []
        self._live = sys.stderr.isatty()
        self._start = self._drawn = time.monotonic()

    def draw(self, running: Sequence[Job]) -> None:
        now = time.monotonic()
        if now - self._drawn < (_REDRAW_LIVE if self._live else _REDRAW_LOG):
            return
        self._drawn = now
        shares = {job.run.name: _TRAINING * job.share_trained() for job in running}
        shares |= {job.run.name: 1 for job in self._ended}
        done = sum(max(share - self._before[name], 0) for name, share in shares.items())
        meter = tqdm.format_meter(
            done,
            sum(1 - share for share in self._before.values()),
            now - self._start,
            ncols=min(shutil.get_terminal_size().columns - 1, 99),
            prefix=f"{len(self._ended)} of {len(self._before)} runs",
            bar_format="{desc}, {percentage:.0f}% |{bar}| {elapsed} gone, about {remaining} left",
        )
        self.clear()
        print(meter, end="" if self._live else "\n", file=sys.stderr, flush=True)

    def end(self, job: Job, failure: str | None) -> None:
        self._ended.append(job)
        outcome = f"FAILED: {failure}"
        if failure is None and (result := job.run.result(job.sweep)):
            split, beam = job.decodings[0][0], job.decodings[-1][1]
            outcome = f"{split} BLEU {result.bleu(split, beam):.2f} at beam {beam}"
        self.clear()
        print(f"[{len(self._ended)}/{len(self._before)}] {job.label}: {outcome}", flush=True)

    def clear(self) -> None:
        if self._live:
            print("\r\x1b[K", end="", file=sys.stderr, flush=True)


def run(jobs: Sequence[Job], launcher: Launcher) -> list[Job]:
    """Returns the jobs that failed. A job waits for the one that it starts from."""
    waiting, failed, display = list(jobs), [], _Display(jobs)
    running: dict[int, Job] = {}

    def end(job: Job, failure: str | None) -> None:
        if failure is not None:
            failed.append(job)
            write_whole(job.run.failure_path(job.sweep), failure + "\n")
        display.end(job, failure)

    try:
        while waiting or running:
            for slot in [slot for slot in running if launcher.is_done(slot)]:
                end(running.pop(slot), launcher.failure(slot))
            unfinished = {job.run for job in (*waiting, *running.values())}
            for job in [job for job in waiting if job.parent not in unfinished]:
                free = set(range(launcher.slots)) - running.keys()
                if broken := [other for other in failed if other.run == job.parent]:
                    end(job, f"it starts from {broken[0].label}, which failed")
                elif free:
                    job.run.failure_path(job.sweep).unlink(missing_ok=True)
                    launcher.start(job, min(free))
                    running[min(free)] = job
                else:
                    continue
                waiting.remove(job)
            display.draw([*running.values()])
            time.sleep(_POLL)
    finally:
        launcher.stop()
        display.clear()
    return failed
