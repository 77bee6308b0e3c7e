"""Writes a sweep's tables and figures, and one page that holds them all."""

from collections.abc import Sequence
from pathlib import Path

from ..common.atomic import write_atomically
from . import markup, plots, tables
from .findings import METRICS, Findings

_DIFFERENCES = """The interval is Welch's, across seeds: where it holds 0, the sweep has not shown a
difference. Each p is from sacreBLEU's approximate randomisation over sentences (two-sided), against
the baseline's run with the same seed. It compares two models, and says nothing of other seeds.
Neither is corrected for the number of comparisons."""


def _write_table(out: Path, name: str, table: tables.Table, notes: Sequence[str] = ()) -> str:
    """Returns its Markdown. An earlier report's files never outlive their rows."""
    texts = {}
    if table.rows:
        texts = {
            "md": markup.markdown(table.rows),
            "tex": markup.latex(table.rows, notes),
            "csv": markup.comma_separated(table.records),
        }
    for suffix in ("md", "tex", "csv"):
        if texts:
            write_atomically(out / f"{name}.{suffix}", texts[suffix])
        else:
            (out / f"{name}.{suffix}").unlink(missing_ok=True)
    return texts.get("md", "")


def _section(heading: str, items: list[str]) -> list[str]:
    bullets = "".join(f"- {markup.markdown_text(item)}\n" for item in items)
    return [f"## {heading}\n", bullets] if items else []


def write(found: Findings, out: Path) -> str:
    """Returns the page's summary: all but the figures and the single runs."""
    notes = [f"On the {found.split} set: mean ± standard deviation across seeds."]
    means = tables.means(found)
    if any(markup.DAGGER in cell for row in means.rows for cell in row.values()):
        baseline = found.baselines[0].name
        notes += [f"{markup.DAGGER} differs from {baseline} at p < {tables.LEVEL} in every seed."]
    parts = [f"# The {found.split} set\n", _write_table(out, "table1", means, notes)]
    parts += [markup.markdown_text(" ".join(notes)) + "\n"]
    parts += ["".join(f"- {x}: `{y}`\n" for x in found.metrics for y in found.signatures(x))]
    compared = []
    for metric in METRICS:
        rows = (
            tables.differences(found, metric) if metric in found.metrics else tables.Table([], [])
        )
        own = f"differences-{metric.split()[0].lower()}"
        is_main = metric == found.metrics[0]
        compared += [_write_table(out, "differences" if is_main else own, rows)]
    if any(compared):
        parts += [
            "## Differences from the baselines\n",
            *filter(None, compared),
            _DIFFERENCES + "\n",
        ]
    parts += _section("Missing", list(found.missing()))
    parts += _section("To check", list(found.doubts()))
    summary = "\n".join(parts)

    figures = {
        "figure2": (
            "BLEU against α",
            plots.bleu_against_alpha(found),
            "a system at two values of α",
        ),
        "curves": ("Curves", plots.curves(found), "a finished run"),
    }
    for name, (title, figure, need) in figures.items():
        for suffix in ("png", "pdf"):
            if figure is None:
                (out / f"{name}.{suffix}").unlink(missing_ok=True)
            else:
                plots.save(figure, out / f"{name}.{suffix}")
        parts += [f"## {title}\n", f"![{title}]({name}.png)\n" if figure else f"It needs {need}.\n"]
    if every := _write_table(out, "runs", tables.runs(found)):
        parts += ["## Every run\n", every]
    write_atomically(out / "report.md", "\n".join(parts))
    return summary
