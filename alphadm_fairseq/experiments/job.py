"""One run, from its first update to its result. Each step that is done is passed over."""

import contextlib
import fcntl
import os
import platform
import shutil
import subprocess
import sys
import sysconfig
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from typing import IO, Any

import torch

from .. import __version__
from ..checkpoints.average import average, choose
from ..checkpoints.files import peek
from ..common.errors import UserError
from . import logs
from .inputs import Snapshot, TrainingGuard, check_all
from .records import Result, Run
from .scoring import Scoring

_POLL, _CHECK, _GRACE = 0.2, 5.0, 1.0  # seconds


class StoppedError(Exception):
    """The sweep is ending, and the run resumes with it."""


@dataclass(frozen=True)
class Job:
    sweep: Path
    label: str
    run: Run
    train_command: list[str]
    generate_command: list[str]
    decodings: list[tuple[str, int]]  # splits and beams
    average: int  # the last checkpoints to score the mean of, or 0 to score the best
    scoring: Scoring
    training_inputs: list[Snapshot]
    decoding_inputs: list[Snapshot]
    parent: Run | None  # whose scored model it starts from
    max_epoch: int  # 0 for no limit
    max_update: int

    @property
    def folder(self) -> Path:
        return self.run.folder(self.sweep)

    def decode_command(self, split: str, beam: int) -> list[str]:
        own = ["--gen-subset", split, "--beam", str(beam)]
        return [*self.generate_command, *own, *self.scoring.flags(beam)]

    def undecoded(self) -> list[tuple[str, int]]:
        result = self.run.result(self.sweep)
        return [x for x in self.decodings if result is None or result.bleu(*x) is None]

    def is_trained(self) -> bool:
        return (self.folder / "trained").exists() or self.run.result_path(self.sweep).exists()

    def last_saved(self) -> int:
        """When the run last wrote a checkpoint or a translation."""
        saved = [*self.folder.glob("*.pt"), *self.folder.glob("*.hyp")]
        return max((path.stat().st_mtime_ns for path in saved), default=0)

    def share_trained(self) -> float:
        """Of --max-epoch or --max-update, whichever is nearer."""
        if self.is_trained():
            return 1.0
        lines = logs.lines_of(self.folder / "train.log")
        epochs = logs.records(lines, "train")[-1:]
        updates = [*epochs, *logs.records(lines, "train_inner")[-1:]]
        shares = [x["epoch"] / self.max_epoch for x in epochs if self.max_epoch]
        shares += [x["num_updates"] / self.max_update for x in updates if self.max_update]
        return min(max(shares, default=0.0), 1.0)

    def execute(self, env: Mapping[str, str], stop: threading.Event) -> str | None:
        """Returns why the run failed, if it did."""
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            with _locked(self.folder / "lock", stop) as lock:
                self._execute(_Runner(env, stop, lock))
        except (UserError, OSError) as error:
            return str(error)
        return None

    def _execute(self, runner: "_Runner") -> None:
        if not self.is_trained():
            if self.parent is not None:
                _checkpoint(self.parent, self.sweep, self.average)
            guard = TrainingGuard(self.training_inputs, self.folder)
            guard.start()
            runner.call(self.train_command, self.folder / "train.log", guard.check)
            (self.folder / "trained").touch()
        result = self._result_so_far()
        if self.average and not (path := scored_checkpoint(self.folder, self.average)).exists():
            average(choose(self.folder, self.average, best=False), path)
        for split, beam in self.undecoded():
            record = self._decode(runner, split, beam, result)
            result.scores.setdefault(split, {})[str(beam)] = record
            result.save(self.run.result_path(self.sweep))

    def _result_so_far(self) -> Result:
        checkpoint = peek(_checkpoint(self.run, self.sweep))
        lines, earlier = logs.lines_of(self.folder / "train.log"), self.run.result(self.sweep)
        stored = self.run.stored_result(self.sweep)
        return Result(
            train_command=self.train_command,
            generate_command=self.generate_command,
            decoding=self.run.decoding,
            seed=self.run.seed,
            software=stored.software if stored else _software(),
            device=logs.device(lines),
            seconds=logs.seconds(lines),
            best_update=checkpoint["optimizer_history"][-1]["num_updates"],
            scores=earlier.scores if earlier else {},
            curves={tag: logs.curve(lines, tag) for tag in ("train", "valid")},
        )

    def _decode(self, runner: "_Runner", split: str, beam: int, result: Result) -> Any:
        paths = self.run.translations(self.sweep, split, beam)
        log = paths.words.with_suffix(".log")
        log.unlink(missing_ok=True)
        runner.call(self.decode_command(split, beam), log, lambda: check_all(self.decoding_inputs))
        lenpen = result.scores.get("valid", {}).get(str(beam), {}).get("lenpen")
        return self.scoring(logs.lines_of(log), split, lenpen, paths)


def scored_checkpoint(folder: Path, average: int) -> Path:
    return folder / (f"average{average}.pt" if average else "checkpoint_best.pt")


def _checkpoint(run: Run, sweep: Path, average: int = 0) -> Path:
    path = scored_checkpoint(run.folder(sweep), average)
    if not path.is_file():
        raise UserError(
            f"{path} is missing; restore it, or to train it again remove {run.folder(sweep)} "
            f"and {run.result_path(sweep)}"
        )
    return path


def _software() -> dict[str, str]:
    libraries = {name: metadata.version(name) for name in ("fairseq", "sacrebleu")}
    libraries["torch"] = str(torch.__version__)  # which also names its CUDA build
    return {"alphadm-fairseq": __version__, "python": platform.python_version(), **libraries}


@contextlib.contextmanager
def _locked(path: Path, stop: threading.Event) -> Iterator[IO[bytes]]:
    """Waits while another sweep, or a command that outlived a killed one, works on the run."""
    with path.open("ab") as lock:
        while True:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            except BlockingIOError:
                if stop.wait(_POLL):
                    raise StoppedError from None
            except OSError:  # Some cluster file systems have no locks.
                break
        yield lock


@dataclass(frozen=True)
class _Runner:
    env: Mapping[str, str]
    stop: threading.Event
    lock: IO[bytes]  # Each command inherits it, and so holds it for as long as it lives.

    def call(self, command: Sequence[str], log: Path, check_inputs: Callable[[], None]) -> None:
        """`check_inputs` is called before, during and after the command."""
        check_inputs()
        folders = [
            str(Path(sys.executable).parent),
            sysconfig.get_path("scripts"),
            *os.get_exec_path(),
        ]
        program = shutil.which(command[0], path=os.pathsep.join(folders)) or command[0]
        with log.open("ab") as output:
            process = subprocess.Popen(
                [program, *command[1:]],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.STDOUT,
                env={**os.environ, **self.env, "PYTHONIOENCODING": "utf-8"},
                pass_fds=[self.lock.fileno()],
            )
        try:
            checked = time.monotonic()
            while process.poll() is None:
                if self.stop.wait(_POLL):
                    raise StoppedError
                if time.monotonic() > checked + _CHECK:
                    check_inputs()
                    checked = time.monotonic()
        finally:
            process.terminate()
            process.wait()
        # A signal to all of a job's processes, as at pre-emption, may reach the command first.
        if process.returncode and self.stop.wait(_GRACE):
            raise StoppedError
        check_inputs()
        if process.returncode < 0:
            raise UserError(f"{command[0]} was killed by signal {-process.returncode}; see {log}")
        if process.returncode:
            raise UserError(f"{logs.last_words(log)} (see {log})")
