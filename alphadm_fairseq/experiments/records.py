"""What a sweep stores: its plan, and a small result for each finished run. Both are JSON."""

import json
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from ..common.atomic import write_atomically
from ..common.errors import UserError
from ..common.versioned import instance, load

VERSION = 1
PLAN = "sweep.json"
_REMEDY = "move it away, and run the sweep again"


def _save(record: Any, path: Path) -> None:
    entries = {"version": VERSION, **asdict(record)}.items()
    lines = (f' "{name}": {json.dumps(value, ensure_ascii=False)}' for name, value in entries)
    write_atomically(path, "{\n" + ",\n".join(lines) + "\n}\n")


@dataclass(frozen=True)
class Result:
    train_command: list[str]
    generate_command: list[str]  # without --gen-subset and --beam
    decoding: str  # a digest of the flags and the text that the scores depend on
    seed: int
    software: dict[str, str]
    device: str
    seconds: float  # of training and validation
    best_update: int  # that of checkpoint_best.pt
    scores: dict[str, dict[str, Any]]  # by split and beam, each as from `alphadm score --json`
    curves: dict[str, dict[str, list[float | None]]]  # train and valid; a column for each figure

    def bleu(self, split: str, beam: int) -> float | None:
        score = self.scores.get(split, {}).get(str(beam))
        return None if score is None else float(score["score"])

    def save(self, path: Path) -> None:
        _save(self, path)


class Paths(NamedTuple):
    """Of a run's translations of one set at one beam, as plain text and tokenised."""

    plain: Path
    plain_references: Path
    words: Path
    word_references: Path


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

    def translations(self, sweep: Path, split: str, beam: int) -> Paths:
        words = self.folder(sweep) / f"{split}.beam{beam}.{self.decoding}.hyp"
        return Paths(
            self.result_path(sweep).with_suffix(f".{split}.beam{beam}.txt"),
            sweep / "references" / f"{split}.{self.decoding}.txt",
            words,
            words.with_suffix(".ref"),
        )

    def stored_result(self, sweep: Path) -> Result | None:
        path = self.result_path(sweep)
        return load(path, VERSION, partial(instance, Result), _REMEDY) if path.exists() else None

    def result(self, sweep: Path) -> Result | None:
        """None unless the run has been scored with today's settings."""
        result = self.stored_result(sweep)
        return result if result and result.decoding == self.decoding else None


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
            raise UserError(f"{sweep / PLAN} does not exist; name the --out of `alphadm sweep`")

        def system(record: dict[str, Any]) -> PlannedSystem:
            return instance(PlannedSystem, record, runs=[instance(Run, x) for x in record["runs"]])

        def plan(record: dict[str, Any]) -> Plan:
            return instance(cls, record, systems=[*map(system, record["systems"])])

        return load(sweep / PLAN, VERSION, plan, _REMEDY)
