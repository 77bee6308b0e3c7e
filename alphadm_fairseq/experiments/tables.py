"""A report's tables: each as text for a reader, and as numbers for a program."""

import statistics
from typing import Any, NamedTuple

from .comparison import difference
from .findings import Findings
from .markup import DAGGER, Bold, Record, Row
from .records import PlannedSystem

_NONE = "n/a"
LEVEL = 0.05


class Table(NamedTuple):
    rows: list[Row]
    records: list[Record]


def _signed(number: float) -> str:
    return f"{number:+.2f}".replace("-", "−")


def _is_significant(found: Findings, system: PlannedSystem, beam: int, metric: str) -> bool:
    baseline = found.baselines[0]
    p_values = {} if system == baseline else found.p_values(baseline, system, beam, metric)
    own, base = (found.scores(x, beam, metric) for x in (system, baseline))
    signs = {own[seed] > base[seed] for seed in p_values}
    return len(signs) == 1 and max(p_values.values()) < LEVEL


def means(found: Findings) -> Table:
    """The paper's Table 1. A record's `mean` and `sd` are of the first metric."""
    table = Table([], [])
    for system in found.systems:
        counts = sorted({len(found.scores(system, beam)) for beam in found.plan.beams})
        seeds = " to ".join(map(str, dict.fromkeys([counts[0], counts[-1]])))
        planned = len(system.runs)
        row = {"system": system.name, "seeds": seeds + f" of {planned}" * (counts[0] < planned)}
        for beam in found.plan.beams:
            record: dict[str, Any] = {"system": system.name, "split": found.split, "beam": beam}
            record["seeds"] = len(found.scores(system, beam))
            for metric in found.metrics:
                mean, sd = _mean_and_sd(found, system, beam, metric)
                text = " ± ".join(f"{x:.2f}" for x in (mean, sd) if x is not None) or _NONE
                others = (_mean_and_sd(found, x, beam, metric)[0] for x in found.systems)
                is_best = mean is not None and all(x is None or x <= mean for x in others)
                mark = DAGGER * _is_significant(found, system, beam, metric)
                row[f"{metric}, beam {beam}"] = (Bold if is_best else str)(text + mark)
                prefix = "" if metric == found.metrics[0] else f"{metric.lower()}_"
                record |= {f"{prefix}mean": mean, f"{prefix}sd": sd}
            table.records.append(record)
        table.rows.append(row)
    return table


def _mean_and_sd(found: Findings, *where: Any) -> tuple[float | None, float | None]:
    scores = list(found.scores(*where).values())
    return statistics.fmean(scores) if scores else None, statistics.stdev(scores) if scores[
        1:
    ] else None


def _compared_with(found: Findings, baseline: PlannedSystem) -> list[PlannedSystem]:
    """Two baselines are compared once, the later with the earlier."""
    earlier = found.baselines[: found.baselines.index(baseline) + 1]
    return [system for system in found.systems if system not in earlier]


def differences(found: Findings, metric: str) -> Table:
    table = Table([], [])
    for baseline in found.baselines:
        for system in _compared_with(found, baseline):
            for beam in found.plan.beams:
                scores, base = (found.scores(x, beam, metric) for x in (system, baseline))
                if not scores or not base:
                    continue
                mean, interval = difference([*scores.values()], [*base.values()])
                p_values = found.p_values(baseline, system, beam, metric)
                by_seed = ", ".join(f"{seed}: {p:.3f}" for seed, p in p_values.items())
                where = {"system": system.name, "baseline": baseline.name, "beam": str(beam)}
                shown = {
                    f"difference in {metric}": _signed(mean),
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
            chosen = result.scores.get("valid", {}).items()
            fractional |= {f"lenpen, beam {k}": x["lenpen"] for k, x in chosen if "lenpen" in x}
            row = {"system": system.name}
            for numbers, digits in ((whole, 0), (fractional, 2)):
                row |= {k: _NONE if x is None else f"{x:.{digits}f}" for k, x in numbers.items()}
            table.rows.append(row)
            table.records.append({"system": system.name, **whole, **fractional})
    return table
