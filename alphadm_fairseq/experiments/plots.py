"""A report's figures."""

import itertools
import math
import statistics
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter, ScalarFormatter

from .findings import Findings
from .records import PlannedSystem

_STYLES = ["-", "--", ":", "-."]
_CURVES = {
    ("valid", "ppl"): "validation perplexity",
    ("valid", "bleu"): "validation BLEU",
    ("valid", "reward"): "validation reward",
    ("train", "reward"): "the samples' reward",
    ("train", "alpha"): "α",
    ("train", "ess"): "effective sample size, as a share",
}


def save(figure: Figure, path: Path) -> None:
    undated = {"CreationDate": None} if path.suffix == ".pdf" else None
    with matplotlib.rc_context({"pdf.fonttype": 42}):  # Conferences refuse the default, Type 3.
        figure.savefig(path, dpi=130, metadata=undated)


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


def _panels(count: int, same_range: bool = False) -> tuple[Figure, Iterable[Any]]:
    rows = math.ceil(count / 3)
    columns = math.ceil(count / rows)
    figure = Figure(figsize=(3.8 * columns, 3.6 * rows), layout="constrained")
    panels = list(figure.subplots(rows, columns, sharey=same_range, squeeze=False).flat)
    while len(panels) > count:
        panels.pop().remove()
    for panel in panels:
        panel.grid(alpha=0.25)
        panel.spines[["top", "right"]].set_visible(False)
    return figure, panels


def _families(found: Findings) -> dict[str, list[PlannedSystem]]:
    """Systems that differ in α alone, under the names of their tables in the config."""
    groups: dict[str, dict[float, PlannedSystem]] = {}
    for system in found.systems:
        if system.alpha is not None and found.results(system):
            members = groups.setdefault(system.family, {})
            if len(system.runs) >= len(members.get(system.alpha, system).runs):
                members[system.alpha] = system
    families = {}
    for members in groups.values():
        if len(members) > 1:
            ordered = [members[alpha] for alpha in sorted(members)]
            name = " and ".join(dict.fromkeys(x.table for x in ordered))
            families[ordered[0].name if name in families else name] = ordered
    return families


def bleu_against_alpha(found: Findings) -> Figure | None:
    """The paper's Figure 2. None unless some system was run at two values of α."""
    if not (families := _families(found)):
        return None
    figure, panels = _panels(len(found.plan.beams), same_range=True)
    lines = {}
    for panel, beam in zip(panels, found.plan.beams, strict=True):
        panel.set(title=f"beam {beam}", xlabel="α", ylabel=f"{found.metrics[0]}, {found.split} set")
        panel.label_outer()
        for place, (name, members) in enumerate(families.items()):
            seeds = {x.alpha: scores for x in members if (scores := found.scores(x, beam))}
            means = [statistics.mean(scores.values()) for scores in seeds.values()]
            (lines[f"{name}: mean, with a dot a seed"],) = panel.plot(
                [*seeds], means, color=f"C{place}"
            )
            dots = [(alpha, x) for alpha, scores in seeds.items() for x in scores.values()]
            panel.scatter([x for x, _ in dots], [y for _, y in dots], 16, f"C{place}", alpha=0.7)
        for place, system in enumerate(found.baselines, len(families)):
            if values := list(found.scores(system, beam).values()):
                line = panel.axhline(statistics.mean(values), color=f"C{place}", ls="--")
                band = panel.axhspan(min(values), max(values), color=f"C{place}", alpha=0.15, lw=0)
                lines[f"{system.name}: mean, and range of seeds"] = band, line
    _legend(figure, lines)
    return figure


def curves(found: Findings) -> Figure | None:
    """A line for each run, and a panel for each figure that varies. None until one has finished."""
    systems = [system for system in found.systems if found.results(system)]
    if not systems:
        return None
    results = [result for system in systems for result in found.results(system)]
    shown = {
        (tag, name): title
        for (tag, name), title in _CURVES.items()
        if name == "ppl" or len({y for x in results for y in x.curves[tag].get(name, [])}) > 1
    }
    figure, panels = _panels(len(shown))
    looks = itertools.cycle(itertools.product(_STYLES, matplotlib.color_sequences["tab10"]))
    styled, lines = list(zip(systems, looks, strict=False)), {}
    for panel, ((tag, name), title) in zip(panels, shown.items(), strict=True):
        panel.set(title=title, xlabel="update")
        panel.xaxis.set_major_locator(MaxNLocator(5, integer=True))
        for system, (style, colour) in styled:
            for curve in (x.curves[tag] for x in found.results(system) if name in x.curves[tag]):
                points = curve["num_updates"], curve[name]
                (lines[system.name],) = panel.plot(
                    *points, color=colour, ls=style, lw=1, marker=".", ms=2
                )
        if name in ("alpha", "ess"):
            panel.set_ylim(-0.03, 1.03)
        elif name == "ppl":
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
