"""A report's tables: each as text for a reader, and as numbers for a program."""

import statistics
from typing import NamedTuple

from ..common.progress import progress
from .comparison import difference, paired_p
from .findings import Findings
from .markup import Record, Row
from .records import PlannedSystem

_NONE = "n/a"


class Table(NamedTuple):
    rows: list[Row]
    records: list[Record]


def _signed(number: float) -> str:
    return f"{number:+.2f}".replace("-", "−")


def means(found: Findings) -> Table:
    """The paper's Table 1."""
    table = Table([], [])
    for system in found.systems:
        counts = sorted({len(found.scores(system, beam)) for beam in found.plan.beams})
        seeds = " to ".join(map(str, dict.fromkeys([counts[0], counts[-1]])))
        planned = len(system.runs)
        row = {"system": system.name, "seeds": seeds + f" of {planned}" * (counts[0] < planned)}
        for beam in found.plan.beams:
            scores = list(found.scores(system, beam).values())
            mean = statistics.mean(scores) if scores else None
            sd = statistics.stdev(scores) if len(scores) > 1 else None
            figures = [f"{x:.2f}" for x in (mean, sd) if x is not None]
            row[f"beam {beam}"] = " ± ".join(figures) or _NONE
            where: Record = {"system": system.name, "split": found.split, "beam": beam}
            table.records.append({**where, "seeds": len(scores), "mean": mean, "sd": sd})
        table.rows.append(row)
    return table


def _compared_with(found: Findings, baseline: PlannedSystem) -> list[PlannedSystem]:
    """Two baselines are compared once, the later with the earlier."""
    earlier = found.baselines[: found.baselines.index(baseline) + 1]
    return [system for system in found.systems if system not in earlier]


def _p_values(found: Findings) -> dict[tuple[str, int, str, int], float]:
    """By baseline, beam, system and seed: each run against the baseline's of the same seed."""
    values = {}
    tests = [
        (baseline, beam, seed, path)
        for baseline in found.baselines
        for beam in found.plan.beams
        for seed, path in found.translations(baseline, beam).items()
    ]
    for baseline, beam, seed, path in progress(tests, "paired tests", len(tests), "test"):
        others = {x.name: found.translations(x, beam) for x in _compared_with(found, baseline)}
        if paths := {name: by_seed[seed] for name, by_seed in others.items() if seed in by_seed}:
            for name, p in zip(paths, paired_p(path, list(paths.values())), strict=True):
                values[baseline.name, beam, name, seed] = p
    return values


def differences(found: Findings) -> Table:
    table, p_values = Table([], []), _p_values(found)
    for baseline in found.baselines:
        for system in _compared_with(found, baseline):
            for beam in found.plan.beams:
                scores, base = found.scores(system, beam), found.scores(baseline, beam)
                if not scores or not base:
                    continue
                mean, interval = difference([*scores.values()], [*base.values()])
                keys = ((baseline.name, beam, system.name, seed) for seed in scores)
                by_seed = ", ".join(f"{x[-1]}: {p_values[x]:.3f}" for x in keys if x in p_values)
                where = {"system": system.name, "baseline": baseline.name, "beam": str(beam)}
                shown = {
                    "difference": _signed(mean),
                    "95% interval": " to ".join(map(_signed, interval or ())) or _NONE,
                    "p, by seed": by_seed or _NONE,
                }
                table.rows.append(where | shown)
                low, high = interval or (None, None)
                table.records.append(
                    {**where, "difference": mean, "low": low, "high": high, "p_by_seed": by_seed}
                )
    return table


def runs(found: Findings) -> Table:
    table = Table([], [])
    for system in found.systems:
        for result in found.results(system):
            valid = result.curves["valid"]
            updates = valid.get("num_updates", [])
            best = updates.index(result.best_update) if result.best_update in updates else None
            epoch, ppl = (
                valid[x][best] if best is not None and x in valid else None
                for x in ("epoch", "ppl")
            )
            last = valid.get("epoch", [None])[-1]
            whole = {"seed": result.seed, "best epoch": epoch, "last epoch": last}
            fractional = {f"beam {x}": result.bleu(found.split, x) for x in found.plan.beams}
            fractional |= {"valid ppl": ppl, "minutes": result.seconds / 60}
            row = {"system": system.name}
            for numbers, digits in ((whole, 0), (fractional, 2)):
                row |= {k: _NONE if x is None else f"{x:.{digits}f}" for k, x in numbers.items()}
            table.rows.append(row)
            table.records.append({"system": system.name, **whole, **fractional})
    return table
