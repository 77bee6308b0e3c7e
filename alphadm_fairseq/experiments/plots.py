"""A report's figures."""

import itertools
import statistics
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

import matplotlib
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter, ScalarFormatter

from .findings import Findings
from .records import PlannedSystem

_STYLES = ["-", "--", ":", "-."]
_CURVES = {
    ("valid", "ppl"): "validation perplexity",
    ("train", "alpha"): "α",
    ("train", "ess"): "effective sample size, as a share",
}


def _legend(figure: Figure, lines: Mapping[str, Any]) -> None:
    # Labels are set afterwards, since matplotlib hides one that starts with _, and parses $.
    legend = figure.legend([*lines.values()], ["x"] * len(lines), loc="outside right upper")
    for text, name in zip(legend.get_texts(), lines, strict=True):
        text.set(text=name, parse_math=False)
    legend.set_frame_on(False)
    # The legend gets room of its own, however many and long its names are.
    box, (width, height) = legend.get_window_extent(), figure.get_size_inches()
    figure.set_size_inches(
        width + box.width / figure.dpi, max(height, box.height / figure.dpi + 0.3)
    )


def _panels(count: int) -> tuple[Figure, Iterable[Any]]:
    figure = Figure(figsize=(3.8 * count, 3.6), layout="constrained")
    panels = figure.subplots(1, count, sharex=True, squeeze=False)[0]
    for panel in panels:
        panel.grid(alpha=0.25)
        panel.spines[["top", "right"]].set_visible(False)
    return figure, panels


def _families(found: Findings) -> dict[str, list[PlannedSystem]]:
    """Systems that differ in α alone, under the name of the table that has most of them."""
    groups: dict[str, dict[float, PlannedSystem]] = {}
    for system in found.systems:
        if system.alpha is not None and found.results(system):
            members = groups.setdefault(system.family, {})
            if len(system.runs) >= len(members.get(system.alpha, system).runs):
                members[system.alpha] = system
    families = {}
    for members in groups.values():
        if len(members) > 1:
            ((name, _),) = Counter(x.table for x in members.values()).most_common(1)
            ordered = [members[alpha] for alpha in sorted(members)]
            families[ordered[0].name if name in families else name] = ordered
    return families


def bleu_against_alpha(found: Findings) -> Figure | None:
    """The paper's Figure 2. None unless some system was run at two values of α."""
    if not (families := _families(found)):
        return None
    figure, panels = _panels(len(found.plan.beams))
    lines = {}
    for panel, beam in zip(panels, found.plan.beams, strict=True):
        panel.set(title=f"beam {beam}", xlabel="α", ylabel=f"{found.split} BLEU")
        for place, (name, members) in enumerate(families.items()):
            seeds = {x.alpha: scores for x in members if (scores := found.scores(x, beam))}
            means = [statistics.mean(scores.values()) for scores in seeds.values()]
            (lines[name],) = panel.plot([*seeds], means, color=f"C{place}")
            dots = [(alpha, x) for alpha, scores in seeds.items() for x in scores.values()]
            panel.scatter([x for x, _ in dots], [y for _, y in dots], 16, f"C{place}", alpha=0.7)
        for system, style in zip(found.baselines, itertools.cycle(_STYLES[1:])):
            if scores := found.scores(system, beam):
                mean = statistics.mean(scores.values())
                lines[f"{system.name} (baseline)"] = panel.axhline(mean, color="0.3", ls=style)
    _legend(figure, lines)
    return figure


def curves(found: Findings) -> Figure | None:
    """A line for each run. None until one has finished."""
    systems = [system for system in found.systems if found.results(system)]
    if not systems:
        return None
    figure, panels = _panels(len(_CURVES))
    looks = itertools.cycle(itertools.product(_STYLES, matplotlib.color_sequences["tab10"]))
    styled, lines = list(zip(systems, looks, strict=False)), {}
    for panel, ((tag, name), title) in zip(panels, _CURVES.items(), strict=True):
        panel.set(title=title, xlabel="update")
        panel.xaxis.set_major_locator(MaxNLocator(5, integer=True))
        for system, (style, colour) in styled:
            for curve in (x.curves[tag] for x in found.results(system) if name in x.curves[tag]):
                points = curve["num_updates"], curve[name]
                (lines[system.name],) = panel.plot(
                    *points, color=colour, ls=style, lw=1, marker=".", ms=2
                )
        if name != "ppl":
            panel.set_ylim(-0.03, 1.03)
        elif panel.lines:
            _zoom(panel)
    _legend(figure, lines)
    return figure


def _zoom(panel: Any) -> None:
    """Perplexity starts in the hundreds, and runs differ by tenths: show where they end."""
    values = [[y for y in line.get_ydata() if y is not None] for line in panel.lines]
    values = [ys for ys in values if ys]
    if values:
        low, high = min(map(min, values)), max(ys[-1] for ys in values)
        panel.set_ylim(0.97 * low, min(1.5 * high, 1.03 * max(map(max, values))))
        if high > 5 * low:
            panel.set_yscale("log")
            panel.yaxis.set(major_locator=LogLocator(subs=(1, 2, 5)))
            panel.yaxis.set(major_formatter=ScalarFormatter(), minor_formatter=NullFormatter())
