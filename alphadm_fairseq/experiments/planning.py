"""Turns a config into runs, each named by a digest of all that its weights depend on."""

import hashlib
import json
import re
from argparse import Namespace
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path

from fairseq.data.data_utils import infer_language_pair

from ..common.errors import UserError
from ..plugin.flags import CRITERION, TASK
from ..text.manifest import processing_of
from ..text.stored import subwords_in
from .config import Config, System
from .flags import (
    Parsed,
    as_table,
    check_decoding,
    check_training,
    refuse_reserved,
    settings_of,
)
from .inputs import Snapshot, files_matching, files_under, named_paths
from .job import Job, scored_checkpoint
from .records import Plan, PlannedSystem, Run
from .scoring import Scoring

_PLUGIN = ["--user-dir", "alphadm_fairseq", "--task", TASK]
# On several GPUs fairseq would multiply the batch by their number.
_TRAINING = [*_PLUGIN, "--criterion", CRITERION, "--distributed-world-size", "1"]
# Flags of training that decoding needs too.
_CARRIED = ("--user-dir", "--cpu", "-s", "-t", "--source-lang", "--target-lang")
_JOINING = {"subword_nmt": ["--remove-bpe"], "sentencepiece": ["--remove-bpe", "sentencepiece"]}
_UNNAMED = Run("unnamed", 1, "")  # for checking the flags, on which a run's name depends


def _digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:10]


def _digest_in(name: str) -> str:
    return name.rpartition(".")[2]


def _slug(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9.]+", "-", name.replace("α", "alpha")).strip("-.")[:60] or "system"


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
        self._files = cache(lambda *x: Snapshot(partial(files_under, x, [sweep, config.path])))
        self._training_data = self._data("dict.*.*", "train*.*", "valid.*.*")
        self._scored_data = self._data("test.*.*", "text/test.*.*", "text/valid.*.*")
        # A run keeps its first name when its system is renamed, or shares it with another.
        stored = [*sweep.glob("runs/*"), *(x.with_suffix("") for x in sweep.glob("results/*.json"))]
        self._names = {_digest_in(path.name): path.name for path in stored}
        self._decoding_files = cache(self._check_decoding)
        self.systems: dict[str, PlannedSystem] = {}
        self.jobs: dict[str, Job] = {}

    @contextmanager
    def blaming(self, key: str) -> Iterator[None]:
        try:
            yield
        except UserError as error:
            raise self.config.error(key, str(error)) from error

    def _data(self, *patterns: str) -> Snapshot:
        return Snapshot(partial(files_matching, self.config.data, patterns))

    def _named_files(self, table: dict[str, list[str]], parsed: Parsed) -> Snapshot:
        values = [(flag, x) for flag in table if flag not in parsed.not_inputs for x in table[flag]]
        return self._files(*(path for flag, value in values for path in named_paths(flag, value)))

    def _other_subsets(self, args: Namespace) -> list[Snapshot]:
        """Those that flags add to the usual training and validation data."""
        patterns = [] if args.train_subset.startswith("train") else [f"{args.train_subset}*.*"]
        patterns += ["valid[0-9]*.*"] if args.combine_valid_subsets else []
        return [self._data(*patterns)] if patterns else []

    def _languages(self, args: Namespace) -> tuple[str, str]:
        source, target = infer_language_pair(str(self.config.data))
        return args.source_lang or source, args.target_lang or target

    def _decoding_flags(self, training: dict[str, list[str]], args: Namespace) -> list[str]:
        carried = [word for x in _CARRIED if x in training for word in (x, *training[x])]
        given = as_table(self.config.generate).keys()
        join = _JOINING.get(subwords_in(self.config.data, self._languages(args)[1]), [])
        join = [] if {"--remove-bpe", "--post-process"} & given else join
        batch = [] if "--max-tokens" in given else ["--batch-size", "128"]
        return [*_PLUGIN, *carried, *batch, *self.config.generate, *join]

    def _scoring(self, args: Namespace) -> Scoring:
        data, languages, given = (
            self.config.data,
            self._languages(args),
            as_table(self.config.generate),
        )
        scheme: str | None = subwords_in(data, languages[1])
        for symbol in (*given.get("--remove-bpe", []), *given.get("--post-process", [])):
            scheme = symbol if symbol in _JOINING else None
        return Scoring(data, processing_of(data, languages), self.config.tune_lenpen, scheme)

    def _check_start(self, system: System, table: dict[str, list[str]]) -> None:
        names = [*table.get("--finetune-from-model", []), *table.get("--continue-once", [])]
        if names and system.start_from:
            raise UserError("start_from and a flag both name a start; leave one out")
        for name in names:
            if not Path(name).is_file():
                raise UserError(f"there is no checkpoint {name} to start from")

    def _model(self, run: Run) -> str:
        return _argument(scored_checkpoint(run.folder(self.sweep), self.config.average))

    def _train_command(self, system: System, run: Run, parent: Run | None) -> list[str]:
        config = self.config
        command = ["fairseq-train", _argument(config.data), *_TRAINING, *config.train]
        start = ["--finetune-from-model", self._model(parent)] if parent else []
        own = ["--seed", str(run.seed), "--save-dir", _argument(run.folder(self.sweep))]
        return [*command, *system.flags, *start, *own, "--log-format", "json"]

    def _generate_command(self, flags: Sequence[str], run: Run) -> list[str]:
        return ["fairseq-generate", _argument(self.config.data), *flags, "--path", self._model(run)]

    def _check_decoding(self, *flags: str) -> Snapshot:
        """Returns the files that the flags name."""
        command = self._generate_command(flags, _UNNAMED)
        with self.blaming("generate"):
            for split in self.config.splits:
                parsed = check_decoding([*command, "--gen-subset", split])
            return self._named_files(as_table(flags), parsed)

    def add(self, system: System) -> None:
        config, key = self.config, f"systems.{system.table}"
        table = as_table([*config.train, *system.flags])
        with self.blaming(key):
            refuse_reserved("train", system.flags)
            self._check_start(system, table)
        start = self.systems[system.start_from].runs if system.start_from else []
        parents = {run.seed: run for run in start}
        with self.blaming(f"{key} (with the shared train)"):
            command = self._train_command(system, _UNNAMED, parents.get(system.seeds[0]))
            parsed = check_training(command, config.average)
        args = parsed.args
        training = [self._training_data, self._named_files(table, parsed)]
        training += self._other_subsets(args)
        flags = self._decoding_flags(table, args)
        named = self._decoding_files(*flags)
        decoding = [self._scored_data, named] if named.stamps else [self._scored_data]
        inputs, runs, settings = [x.digest for x in training], [], settings_of(args)
        if settings and settings.preset:  # whose values a later release may change
            inputs.append(settings.as_flags())
        if system.start_from and config.average:
            inputs.append(f"from the mean of {config.average}")
        steps = {x: y for x in ("average", "tune_lenpen") if (y := getattr(config, x))}
        scored = _digest(as_table(flags) | steps, *(x.digest for x in decoding))
        scoring = self._scoring(args)
        for seed in system.seeds:
            parent = parents.get(seed)
            digest = _digest(table, seed, inputs, parent and _digest_in(parent.name))
            name = self._names.setdefault(digest, f"{_slug(system.name)}.seed{seed}.{digest}")
            run = Run(name, seed, scored)
            runs.append(run)
            job = Job(
                sweep=self.sweep,
                label=f"{system.name}, seed {seed}",
                run=run,
                train_command=self._train_command(system, run, parent),
                generate_command=self._generate_command(flags, run),
                decodings=[(split, beam) for split in config.splits for beam in config.beams],
                average=config.average,
                scoring=scoring,
                training_inputs=training,
                decoding_inputs=[self._training_data, *decoding],
                parent=parent,
                max_epoch=args.max_epoch,
                max_update=args.max_update,
            )
            self.jobs.setdefault(name, job)
        family = _digest({x: y for x, y in table.items() if x != "--alpha"}, system.start_from)
        alpha = settings.alpha if settings else None
        self.systems[system.name] = PlannedSystem(system.name, system.table, alpha, family, runs)


def plan(config: Config, sweep: Path) -> tuple[Plan, list[Job]]:
    """Checks every system's commands, and writes nothing. Every system's first seed goes first."""
    planner = _Planner(config, sweep)
    for command, words in (("train", config.train), ("generate", config.generate)):
        with planner.blaming(command):
            refuse_reserved(command, words)
    if config.tune_lenpen and {"--lenpen", "--unnormalized"} & as_table(config.generate).keys():
        raise config.error("tune_lenpen", "generate sets the length penalty; leave one out")
    for system in config.expanded().values():
        planner.add(system)
    jobs = sorted(planner.jobs.values(), key=lambda job: job.run.seed)
    systems = [*planner.systems.values()]
    return Plan([*config.splits], config.beams, config.baselines, systems), jobs
