"""Scores the stored translations again, and writes the published tables and figure.

Usage: python measurements/tables.py CORPORA    (docs/results.md says what that folder holds)

In a page, the table under a line such as ``<!-- table: transformer/search valid -->`` is replaced.
If systems' names follow the split, joined by `` + ``, the table has only those and the baseline.
"""

import functools
import re
import statistics
import sys
from pathlib import Path
from typing import NamedTuple

from sacrebleu.metrics import BLEU, CHRF
from sacremoses import MosesDetokenizer

from alphadm_fairseq.experiments import plots
from alphadm_fairseq.experiments.comparison import difference
from alphadm_fairseq.experiments.findings import Findings
from alphadm_fairseq.experiments.markup import markdown
from alphadm_fairseq.experiments.records import Plan, Result
from alphadm_fairseq.text.reader import Text
from alphadm_fairseq.text.significance import paired_p

HERE = Path(__file__).resolve().parent
PAGES = [HERE.parent / "README.md", HERE.parent / "docs/results.md", HERE / "README.md"]
METRICS = {"sacreBLEU": BLEU(lowercase=True), "chrF": CHRF(lowercase=True)}
FIGURE = HERE / "transformer/seeds"
TALKS = HERE / "iwslt14/transformer"  # Its text comes tokenised.
REFERENCES = {HERE / "multi30k/en-de": "multi30k/raw/{}.de", TALKS: "iwslt14/tok/{}.en"}


class Scored(NamedTuple):
    result: Result
    lines: list[str]
    truths: list[str]
    scores: dict[str, float]


Runs = dict[int, Scored]  # by seed


def scored(corpora: Path, sweep: Path, split: str) -> dict[str, Runs]:
    def read(path: Path) -> list[str]:
        detokenize = MosesDetokenizer("en").detokenize
        return [detokenize(x.split()) if sweep == TALKS else x for x in Text(path)]

    plan = Plan.load(sweep)
    truths = read(corpora / REFERENCES.get(sweep, "multi30k/raw/{}.en").format(split))
    systems: dict[str, Runs] = {}
    for system in plan.systems:
        for run in system.runs:
            if result := run.result(sweep):
                lines = read(run.translations(sweep, split, plan.beams[0]).plain)
                scores = {x: y.corpus_score(lines, [truths]).score for x, y in METRICS.items()}
                systems.setdefault(system.name, {})[run.seed] = Scored(
                    result, lines, truths, scores
                )
    return systems


def _spread(numbers: list[float]) -> str:
    deviation = f" ± {statistics.stdev(numbers):.2f}" if numbers[1:] else ""
    return f"{statistics.mean(numbers):.2f}{deviation}"


def _against(runs: Runs, baseline: Runs) -> tuple[str, str]:
    """The gain in mean sacreBLEU, and the largest p of the baseline's seeds. Each of those meets
    the system's same seed or else its first, so that one weak baseline run cannot make a gain."""
    pairs = [(runs.get(seed, runs[1]), run) for seed, run in baseline.items()]
    sides = ([run.scores["sacreBLEU"] for run in side.values()] for side in (runs, baseline))
    gain, interval = difference(*sides)
    text = f"{gain:+.2f}" + (" ({:+.2f} to {:+.2f})".format(*interval) if interval else "")
    p = max(paired_p([b.lines, a.lines], a.truths, METRICS["sacreBLEU"])[0] for a, b in pairs)
    return text.replace("-", "−"), f"{p:.3f}"


def _health(run: Scored) -> dict[str, str]:
    """The translations' length over the references', and the last validation's figures."""
    ratio = METRICS["sacreBLEU"].corpus_score(run.lines, [run.truths]).ratio
    curves = run.result.curves["valid"]
    cells = {"length": f"{ratio:.3f}", "perplexity": f"{curves['ppl'][-1]:.2f}"}
    return cells | ({"reward": f"{curves['reward'][-1]:.3f}"} if "reward" in curves else {})


@functools.cache
def _rows(corpora: Path, sweep: Path, split: str) -> list[dict[str, str]]:
    """Each system against the sweep's first baseline."""
    rows, systems = [], scored(corpora, sweep, split)
    baseline = systems[Plan.load(sweep).baselines[0]]
    for system, runs in systems.items():
        row = {"system": system} | ({"seeds": str(len(runs))} if len(baseline) > 1 else {})
        row |= {metric: _spread([x.scores[metric] for x in runs.values()]) for metric in METRICS}
        row["gain"], row["p"] = ("", "") if runs is baseline else _against(runs, baseline)
        row["minutes"] = f"{statistics.mean(x.result.seconds for x in runs.values()) / 60:.0f}"
        rows.append(row | (_health(runs[1]) if split == "valid" else {}))
    return rows


def table(corpora: Path, name: str, split: str, only: str | None = None) -> str:
    rows = _rows(corpora, HERE / name, split)
    if only:
        shown = [Plan.load(HERE / name).baselines[0], *only.split(" + ")]
        rows = [row for row in rows if row["system"] in shown]
    blank = dict.fromkeys(max(rows, key=len), "")
    return markdown([blank | row for row in rows])


def pages(corpora: Path) -> dict[Path, str]:
    """What each page should hold."""

    def filled(match: re.Match[str]) -> str:
        return f"{match[1]}\n\n{table(corpora, match[2], match[3], match[4])}"

    marker = r"(<!-- table: (\S+) (\S+)(?: (.+))? -->)\n(?:\n(?:\|.*\n)+)?"
    return {page: re.sub(marker, filled, page.read_text("utf-8")) for page in PAGES}


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    for page, text in pages(Path(sys.argv[1])).items():
        page.write_text(text, "utf-8")
    plots.save(plots.curves(Findings(FIGURE, None)), FIGURE / "curves.png")
