"""Turns a config into runs, each named by a digest of all that its weights depend on."""

import hashlib
import json
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from ..plugin.flags import CRITERION, TASK
from ..plugin.stored_text import BPE_CODES, subwords_in
from .config import Config, System
from .flags import FlagError, alpha_of, as_table, check_decoding, check_training, refuse_reserved
from .job import Job
from .records import Plan, PlannedSystem, Run

_PLUGIN = ["--user-dir", "alphadm_fairseq", "--task", TASK]
# On several GPUs fairseq would multiply the batch by their number.
_TRAINING = [*_PLUGIN, "--criterion", CRITERION, "--distributed-world-size", "1"]
# Flags of training that decoding needs too.
_CARRIED = ("--user-dir", "--cpu", "-s", "-t", "--source-lang", "--target-lang")


def _digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:10]


def _digest_in(name: str) -> str:
    return name.rpartition(".")[2]


def _slug(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9.]+", "-", name.replace("α", "alpha")).strip("-.")[:60] or "system"


def _contents(paths: Iterable[Path]) -> str:
    digest = hashlib.sha256()
    for path in sorted(paths):
        digest.update(f"{path.name} {path.stat().st_size} ".encode())
        with path.open("rb") as file:
            while block := file.read(1 << 20):
                digest.update(block)
    return digest.hexdigest()


def _argument(path: Path) -> str:
    return f"./{path}" if str(path).startswith("-") else str(path)


class _Planner:
    def __init__(self, config: Config, sweep: Path) -> None:
        self.config, self.sweep, data = config, sweep, config.data
        for split in ("train", "valid", *config.splits):
            if not any(data.glob(f"{split}.*-*.*")):
                raise config.error(
                    "data",
                    f"{data} has no binarised {split} set; name a folder from `alphadm prepare`, "
                    "here or with --data",
                )
        self._training_data = _contents(
            path for start in ("dict.", "train", "valid.") for path in data.glob(f"{start}*.*")
        )
        self._scored_data = _contents(
            path
            for start in ("test", "text/test", "text/valid")
            for path in data.glob(f"{start}.*.*")
        )
        schemes = {subwords_in(data, x.name[5:-4]) for x in data.glob("dict.*.txt")}
        self._subwords = bool(schemes - {"none"})
        # A run keeps its first name when its system is renamed, or shares it with another.
        stored = [*sweep.glob("runs/*"), *(x.with_suffix("") for x in sweep.glob("results/*.json"))]
        self._names = {_digest_in(path.name): path.name for path in stored}
        self._checked_decodings: set[tuple[str, ...]] = set()
        self.systems: dict[str, PlannedSystem] = {}
        self.jobs: dict[str, Job] = {}

    @contextmanager
    def blaming(self, key: str) -> Iterator[None]:
        try:
            yield
        except FlagError as error:
            raise self.config.error(key, str(error)) from error

    def _decoding_flags(self, training: dict[str, list[str]]) -> list[str]:
        carried = [word for x in _CARRIED if x in training for word in (x, *training[x])]
        given = as_table(self.config.generate).keys()
        join = self._subwords and not {"--remove-bpe", "--post-process"} & given
        if join and not (self.config.data / BPE_CODES).exists():
            raise self.config.error(
                "generate",
                f"{self.config.data} holds subwords; say how to join them, with --remove-bpe or "
                "--remove-bpe sentencepiece",
            )
        batch = [] if "--max-tokens" in given else ["--batch-size", "128"]
        return [*_PLUGIN, *carried, *batch, *self.config.generate, *["--remove-bpe"] * join]

    def _starting_files(self, system: System, table: dict[str, list[str]]) -> list[Path]:
        key = f"systems.{system.table}"
        names = [*table.get("--finetune-from-model", []), *table.get("--continue-once", [])]
        if names and system.start_from:
            raise self.config.error(key, "start_from and a flag both name a start; leave one out")
        for name in names:
            if not Path(name).is_file():
                raise self.config.error(key, f"there is no checkpoint {name} to start from")
        return [*map(Path, names)]

    def _best(self, run: Run) -> str:
        return _argument(run.folder(self.sweep) / "checkpoint_best.pt")

    def _train_command(self, system: System, run: Run, parent: Run | None) -> list[str]:
        config = self.config
        command = ["fairseq-train", _argument(config.data), *_TRAINING, *config.train]
        start = ["--finetune-from-model", self._best(parent)] if parent else []
        own = ["--seed", str(run.seed), "--save-dir", _argument(run.folder(self.sweep))]
        return [*command, *system.flags, *start, *own, "--log-format", "json"]

    def _generate_command(self, flags: list[str], run: Run) -> list[str]:
        """Checked, the first time that these flags are seen."""
        command = ["fairseq-generate", _argument(self.config.data), *flags]
        command += ["--path", self._best(run)]
        if tuple(flags) not in self._checked_decodings:
            with self.blaming("generate"):
                for split in self.config.splits:
                    check_decoding([*command, "--gen-subset", split])
            self._checked_decodings.add(tuple(flags))
        return command

    def add(self, system: System) -> None:
        config, key = self.config, f"systems.{system.table}"
        with self.blaming(key):
            refuse_reserved("train", system.flags)
        table = as_table([*config.train, *system.flags])
        start = self.systems[system.start_from].runs if system.start_from else []
        parents = {run.seed: run for run in start}
        inputs = [self._training_data, _contents(self._starting_files(system, table))]
        decoding = self._decoding_flags(table)
        runs = []
        for seed in system.seeds:
            parent = parents.get(seed)
            digest = _digest(table, seed, inputs, parent and _digest_in(parent.name))
            name = self._names.setdefault(digest, f"{_slug(system.name)}.seed{seed}.{digest}")
            run = Run(name, seed, _digest(as_table(decoding), self._scored_data))
            runs.append(run)
            train = self._train_command(system, run, parent)
            if len(runs) == 1:
                with self.blaming(f"{key} (with the shared train)"):
                    args = check_training(train)
            job = Job(
                sweep=self.sweep,
                label=f"{system.name}, seed {seed}",
                run=run,
                train_command=train,
                generate_command=self._generate_command(decoding, run),
                decodings=[(split, beam) for split in config.splits for beam in config.beams],
                parent=parent,
                max_epoch=args.max_epoch,
                max_update=args.max_update,
            )
            self.jobs.setdefault(name, job)
        family = _digest({x: y for x, y in table.items() if x != "--alpha"}, system.start_from)
        planned = PlannedSystem(system.name, system.table, alpha_of(args), family, runs)
        self.systems[system.name] = planned


def plan(config: Config, sweep: Path) -> tuple[Plan, list[Job]]:
    """Checks every system's commands, and writes nothing. Every system's first seed goes first."""
    planner = _Planner(config, sweep)
    for command, words in (("train", config.train), ("generate", config.generate)):
        with planner.blaming(command):
            refuse_reserved(command, words)
    for system in config.systems:
        planner.add(system)
    jobs = sorted(planner.jobs.values(), key=lambda job: job.run.seed)
    return Plan(config.splits, config.beams, config.baselines, [*planner.systems.values()]), jobs
