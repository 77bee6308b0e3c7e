"""What a sweep has found so far, on one split."""

from collections import Counter
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

from ..common.errors import UserError
from ..text.reader import Text
from ..text.score import metrics_for
from ..text.significance import paired_p
from .comparison import far_from_siblings
from .records import Plan, PlannedSystem, Result, Run

TOKENIZED = "tokenised BLEU"
METRICS = {TOKENIZED: (), "sacreBLEU": ("plain",), "chrF": ("plain", "chrf")}  # keys in a score


class Findings:
    def __init__(self, sweep: Path, split: str | None) -> None:
        self.sweep, self.plan = sweep, Plan.load(sweep)
        self.split = split or self.plan.splits[-1]
        if self.split not in self.plan.splits:
            raise UserError(
                f"--split {split}: the sweep in {sweep} does not score it; add it to the "
                "config's splits, and run the sweep again"
            )
        self.systems = self.plan.systems
        named = {system.name: system for system in self.systems}
        self.baselines = [named[name] for name in self.plan.baselines]
        self._results = {run: run.result(sweep) for system in self.systems for run in system.runs}
        self._p_values: dict[tuple[Run, Run, int, str], float | None] = {}

    def results(self, system: PlannedSystem) -> list[Result]:
        return [result for run in system.runs if (result := self._results[run])]

    def records(self, system: PlannedSystem, beam: int, metric: str | None) -> dict[int, Any]:
        """By seed, as from `alphadm score --json`. By default, of the first metric."""
        found = {}
        for result in self.results(system):
            record = result.scores.get(self.split, {}).get(str(beam), {})
            for key in METRICS[metric or TOKENIZED]:
                record = record.get(key, {})
            found[result.seed] = record
        return {seed: record for seed, record in found.items() if record}

    def scores(
        self, system: PlannedSystem, beam: int, metric: str | None = None
    ) -> dict[int, float]:
        return {seed: x["score"] for seed, x in self.records(system, beam, metric).items()}

    def signatures(self, metric: str) -> list[str]:
        each = (self.records(x, beam, metric) for x in self.systems for beam in self.plan.beams)
        return sorted({record["signature"] for records in each for record in records.values()})

    @cached_property
    def metrics(self) -> list[str]:
        """Those that the runs have. Without a word tokeniser, the main score is sacreBLEU's own."""
        present = [metric for metric in METRICS if self.signatures(metric)]
        is_plain = self.signatures(TOKENIZED) == self.signatures("sacreBLEU")
        return present[is_plain:] or [TOKENIZED]

    def p_value(self, baseline: Run, run: Run, beam: int, metric: str) -> float | None:
        """None unless both runs' translations have been kept."""
        if (key := (baseline, run, beam, metric)) not in self._p_values:
            paths = [x.translations(self.sweep, self.split, beam) for x in (baseline, run)]
            files = [x[2:] if metric == TOKENIZED else x[:2] for x in paths]
            self._p_values[key] = None
            if all(path.is_file() for pair in files for path in pair):
                systems, truths = [list(Text(x)) for x, _ in files], list(Text(files[0][1]))
                lowercase = metric != TOKENIZED and "case:lc" in self.signatures(metric)[0]
                scorers = metrics_for(truths, metric == TOKENIZED, lowercase, "any")
                scorer = scorers.get(metric, scorers["BLEU"])
                (self._p_values[key],) = paired_p(systems, truths, scorer)
        return self._p_values[key]

    def p_values(
        self, baseline: PlannedSystem, system: PlannedSystem, beam: int, metric: str
    ) -> dict[int, float]:
        """By seed: each run against the baseline's of the same seed."""
        seeds = self.scores(baseline, beam, metric).keys() & self.scores(system, beam, metric)
        pairs = [(a, b) for a in baseline.runs for b in system.runs if a.seed == b.seed in seeds]
        found = {b.seed: self.p_value(a, b, beam, metric) for a, b in pairs}
        return {seed: p for seed, p in found.items() if p is not None}

    def missing(self) -> Iterator[str]:
        for system in self.systems:
            for run in system.runs:
                if any(run.seed not in self.scores(system, beam) for beam in self.plan.beams):
                    yield f"{system.name}, seed {run.seed}: {self._state(run)}"

    def _state(self, run: Run) -> str:
        if (failure := run.failure_path(self.sweep)).is_file():
            return f"failed: {failure.read_text('utf-8').strip()}"
        if run.result_path(self.sweep).exists():
            return "trained, but not yet scored with these settings"
        return "not finished" if run.folder(self.sweep).exists() else "not started"

    def doubts(self) -> Iterator[str]:
        """Finished runs that a reader should look at."""
        beam = self.plan.beams[-1]
        for name in ("alphadm-fairseq", "fairseq", "torch"):
            versions = Counter(x.software.get(name) for x in self._results.values() if x)
            if len(versions) > 1:
                counts = ", ".join(f"{count} with {x}" for x, count in versions.items())
                yield (
                    f"The runs were trained with different versions of {name}: {counts}. "
                    "To train them all with one, use a new --out."
                )
        for system in self.systems:
            scores = self.scores(system, beam)
            for seed in far_from_siblings(scores):
                others = ", ".join(f"{x:.2f}" for other, x in scores.items() if other != seed)
                yield (
                    f"{system.name}, seed {seed}: BLEU {scores[seed]:.2f} at beam {beam} is far "
                    f"from the other seeds' {others}. It counts in the means; look at its curves."
                )
            unfinished = [
                str(result.seed)
                for result in self.results(system)
                if result.curves["valid"].get("num_updates", [])[-1:] == [result.best_update]
            ]
            if unfinished:
                yield (
                    f"{system.name}, seed {', '.join(unfinished)}: the last checkpoint was the "
                    "best, so longer training may score higher."
                )
