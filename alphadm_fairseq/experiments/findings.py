"""What a sweep has found so far, on one split."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ..common.errors import UserError
from .comparison import far_from_siblings
from .records import Plan, PlannedSystem, Result, Run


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

    def results(self, system: PlannedSystem) -> list[Result]:
        return [result for run in system.runs if (result := self._results[run])]

    def scores(self, system: PlannedSystem, beam: int) -> dict[int, float]:
        """By seed."""
        pairs = ((x.seed, x.bleu(self.split, beam)) for x in self.results(system))
        return {seed: bleu for seed, bleu in pairs if bleu is not None}

    def all_scores(self) -> Iterator[dict[str, Any]]:
        for result in filter(None, self._results.values()):
            yield from result.scores.get(self.split, {}).values()

    def translations(self, system: PlannedSystem, beam: int) -> dict[int, Path]:
        """By seed, those that were scored and have been kept."""
        paths = {x.seed: x.translations_path(self.sweep, self.split, beam) for x in system.runs}
        kept = (seed for seed in self.scores(system, beam) if paths[seed].is_file())
        return {seed: paths[seed] for seed in kept if paths[seed].with_suffix(".ref").is_file()}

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
