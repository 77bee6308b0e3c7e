"""Runs a sweep's unfinished jobs, and shows how far they are."""

import sys
import time
from collections.abc import Iterable, Sequence

from tqdm import tqdm

from ..common.atomic import write_atomically
from .job import Job
from .launchers import Launcher

_POLL, _REDRAW_LIVE, _REDRAW_LOG = 0.2, 2.0, 60.0  # seconds
_TRAINING = 0.95  # of a run's time; the rest is decoding


class _Display:
    """On standard error: a live bar on a terminal, and a line a minute in a log."""

    def __init__(self, jobs: Sequence[Job]) -> None:
        self._shares = {job.run: _TRAINING * job.share_trained() for job in jobs}
        self._ended, live = 0, sys.stderr.isatty()
        self._print = tqdm.write if live else print
        pace, ending = (_REDRAW_LIVE, "") if live else (_REDRAW_LOG, "\n")
        self.bar = tqdm(
            total=len(jobs),
            initial=sum(self._shares.values()),
            bar_format="{percentage:.0f}% |{bar}| {elapsed} gone, about {remaining} left" + ending,
            mininterval=pace,
            delay=pace,
            miniters=0,
            smoothing=0,
            leave=False,
        )

    def draw(self, running: Iterable[Job]) -> None:
        if time.time() > self.bar.last_print_t + self.bar.mininterval:  # It reads the runs' logs.
            self._shares |= {job.run: _TRAINING * job.share_trained() for job in running}
            self.bar.update(sum(self._shares.values()) - self.bar.n)

    def end(self, job: Job, failure: str | None) -> None:
        self._ended, self._shares[job.run] = self._ended + 1, 1
        outcome = "done" if failure is None else f"FAILED: {failure}"
        if failure is None and (result := job.run.result(job.sweep)):
            split, beam = job.decodings[0][0], job.decodings[-1][1]
            outcome = f"{split} BLEU {result.bleu(split, beam):.2f} at beam {beam}"
        self._print(f"[{self._ended}/{len(self._shares)}] {job.label}: {outcome}")
        sys.stdout.flush()


def run(jobs: Sequence[Job], launcher: Launcher) -> list[Job]:
    """Returns the jobs that failed. A job waits for the one that it starts from."""
    waiting, failed, display = list(jobs), [], _Display(jobs)
    running: dict[int, Job] = {}

    def end(job: Job, failure: str | None) -> None:
        if failure is not None:
            failed.append(job)
            write_atomically(job.run.failure_path(job.sweep), failure + "\n")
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
            display.draw(running.values())
            time.sleep(_POLL)
    finally:
        launcher.stop()
        display.bar.close()
    return failed
