"""Turns a config into runs, each named by a digest of all that its weights depend on."""

import hashlib
import json
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from ..plugin.config import CRITERION, TASK
from ..plugin.stored_text import BPE_CODES, has_subwords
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
        self._subwords = any(has_subwords(data, x.name[5:-4]) for x in data.glob("dict.*.txt"))
        # A run keeps its first name when its system is renamed, or shares it with another.
        stored = [*sweep.glob("runs/*"), *(x.with_suffix("") for x in sweep.glob("results/*.json"))]
        self._names = {path.name.rpartition(".")[2]: path.name for path in stored}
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

    def add(self, system: System) -> None:
        config, data, key = self.config, _argument(self.config.data), f"systems.{system.table}"
        with self.blaming(key):
            refuse_reserved("train", system.flags)
        table = as_table([*config.train, *system.flags])
        start = self.systems[system.start_from].runs if system.start_from else []
        parents = {run.seed: run for run in start}
        starting_files = [
            *table.get("--finetune-from-model", []),
            *table.get("--continue-once", []),
        ]
        if starting_files and parents:
            raise config.error(key, "start_from and a flag both name a start; leave one out")
        for name in starting_files:
            if not Path(name).is_file():
                raise config.error(key, f"there is no checkpoint {name} to start from")
        inputs = [self._training_data, _contents(map(Path, starting_files))]
        decoding = self._decoding_flags(table)
        runs = []
        for seed in system.seeds:
            parent = parents.get(seed)
            digest = _digest(table, seed, inputs, parent and parent.name.rpartition(".")[2])
            slug = (
                re.sub(r"[^A-Za-z0-9.]+", "-", system.name.replace("α", "alpha")).strip("-.")[:60]
                or "system"
            )
            name = self._names.setdefault(digest, f"{slug}.seed{seed}.{digest}")
            run = Run(name, seed, _digest(as_table(decoding), self._scored_data))
            runs.append(run)

            folder = run.folder(self.sweep)
            train = ["fairseq-train", data, *_TRAINING, *config.train, *system.flags]
            if parent is not None:
                best = parent.folder(self.sweep) / "checkpoint_best.pt"
                train += ["--finetune-from-model", _argument(best)]
            train += ["--seed", str(seed), "--save-dir", _argument(folder), "--log-format", "json"]
            generate = ["fairseq-generate", data, *decoding]
            generate += ["--path", _argument(folder / "checkpoint_best.pt")]
            if len(runs) == 1:
                with self.blaming(f"{key} (with the shared train)"):
                    args = check_training(train)
                with self.blaming("generate"):
                    for split in config.splits:
                        check_decoding([*generate, "--gen-subset", split])
            job = Job(
                sweep=self.sweep,
                label=f"{system.name}, seed {seed}",
                run=run,
                train_command=train,
                generate_command=generate,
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
