"""What a sweep stores: its plan, and a small result for each finished run. Both are JSON."""

import json
import os
from collections.abc import Callable
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Any, TypeVar

from ..corpus.errors import InputError

VERSION = 1
PLAN = "sweep.json"
T = TypeVar("T")


def write_whole(path: Path, text: str) -> None:
    """A kill leaves the old contents or the new."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{os.getpid()}.tmp")
    with partial.open("w", encoding="utf-8", newline="") as file:
        file.write(text)
        file.flush()
        os.fsync(file.fileno())
    partial.replace(path)


def _save(record: Any, path: Path) -> None:
    entries = {"version": VERSION, **asdict(record)}.items()
    lines = (f' "{name}": {json.dumps(value, ensure_ascii=False)}' for name, value in entries)
    write_whole(path, "{\n" + ",\n".join(lines) + "\n}\n")


def _build(kind: Any, record: dict[str, Any], **parts: Any) -> Any:
    """Fields that a later release has added are passed over."""
    return kind(**{entry.name: record[entry.name] for entry in fields(kind)} | parts)


def _load(path: Path, build: Callable[[dict[str, Any]], T]) -> T:
    try:
        record = json.loads(path.read_bytes())
        if record["version"] != VERSION:
            raise InputError(
                f"{path} has format version {record['version']}, and this release reads version "
                f"{VERSION}; upgrade alphadm-fairseq"
            )
        return build(record)
    except (ValueError, TypeError, KeyError) as error:
        raise InputError(
            f"{path} is damaged ({error!r}); move it away, and run the sweep again"
        ) from error


@dataclass(frozen=True)
class Result:
    train_command: list[str]
    generate_command: list[str]  # without --gen-subset and --beam
    decoding: str  # a digest of the flags and the text that the scores depend on
    seed: int
    software: dict[str, str]
    device: str
    seconds: float  # of training and validation
    best_update: int  # that of the checkpoint which was scored
    scores: dict[str, dict[str, Any]]  # by split and beam, each as from `alphadm score --json`
    curves: dict[str, dict[str, list[float | None]]]  # train and valid; a column for each figure

    def bleu(self, split: str, beam: int) -> float | None:
        score = self.scores.get(split, {}).get(str(beam))
        return None if score is None else float(score["score"])

    def save(self, path: Path) -> None:
        _save(self, path)


@dataclass(frozen=True)
class Run:
    """`name` ends in a digest of all that the weights depend on, so other settings never match."""

    name: str
    seed: int
    decoding: str

    def folder(self, sweep: Path) -> Path:
        return sweep / "runs" / self.name

    def result_path(self, sweep: Path) -> Path:
        return sweep / "results" / f"{self.name}.json"

    def failure_path(self, sweep: Path) -> Path:
        return self.folder(sweep) / "failed.txt"

    def translations_path(self, sweep: Path, split: str, beam: int) -> Path:
        return self.folder(sweep) / f"{split}.beam{beam}.{self.decoding}.hyp"

    def result(self, sweep: Path) -> Result | None:
        """None unless the run has been scored with today's settings."""
        if not self.result_path(sweep).exists():
            return None
        result = _load(self.result_path(sweep), lambda record: _build(Result, record))
        return result if result.decoding == self.decoding else None


@dataclass(frozen=True)
class PlannedSystem:
    name: str
    table: str  # its table in the config
    alpha: float | None
    family: str  # the same for systems whose flags differ in --alpha alone
    runs: list[Run]


@dataclass(frozen=True)
class Plan:
    splits: list[str]
    beams: list[int]
    baselines: list[str]
    systems: list[PlannedSystem]

    def save(self, sweep: Path) -> None:
        _save(self, sweep / PLAN)

    @classmethod
    def load(cls, sweep: Path) -> "Plan":
        if not (sweep / PLAN).is_file():
            raise InputError(f"{sweep / PLAN} does not exist; name the --out of `alphadm sweep`")

        def system(record: dict[str, Any]) -> PlannedSystem:
            return _build(PlannedSystem, record, runs=[_build(Run, x) for x in record["runs"]])

        return _load(sweep / PLAN, lambda x: _build(cls, x, systems=[*map(system, x["systems"])]))
