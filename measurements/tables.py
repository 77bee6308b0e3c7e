"""Writes the published tables from the stored results: python measurements/tables.py

In a page, the table under a line such as ``<!-- table: rl -->`` is replaced.
"""

import json
import re
from pathlib import Path

from alphadm_fairseq.experiments import markup, tables
from alphadm_fairseq.experiments.findings import TOKENIZED, Findings

HERE = Path(__file__).resolve().parent
TABLE, PART = HERE / "multi30k/table", HERE / "iwslt14/part"
BEAM = 10

Rows = list[dict[str, str]]


def means(sweep: Path) -> Rows:
    """On each split that the sweep scores."""
    rows: dict[str, dict[str, str]] = {}
    for split in reversed(Findings(sweep, None).plan.splits):
        for row in tables.means(Findings(sweep, split)).rows:
            named = {x.replace(TOKENIZED, split): y for x, y in row.items()}
            rows.setdefault(row["system"], {}).update(named)
    return list(rows.values())


def headline() -> Rows:
    """The systems with several seeds, and how they differ from each baseline."""
    found = Findings(TABLE, "test")
    blank = {f"against {baseline.name}": "" for baseline in found.baselines}
    rows = {
        system.name: {"system": system.name, "BLEU": row[f"{TOKENIZED}, beam {BEAM}"], **blank}
        for system, row in zip(found.systems, tables.means(found).rows, strict=True)
        if len(found.results(system)) > 1
    }
    for row in tables.differences(found, TOKENIZED).rows:
        if row["beam"] == str(BEAM) and row["system"] in rows:
            shown = f"{row[f'difference in {TOKENIZED}']} ({row['95% interval']})"
            rows[row["system"]][f"against {row['baseline']}"] = shown
    return list(rows.values())


def search() -> Rows:
    """The settings that have been run."""
    found = Findings(HERE / "transformer/search", "valid")
    rows = zip(found.systems, tables.means(found).rows, strict=True)
    return [
        {name.removesuffix(", beam 5"): x for name, x in row.items() if name != "seeds"}
        for system, row in rows
        if found.results(system)
    ]


def rl_gains() -> Rows:
    """Each fine-tuned run beside the run that it started from."""
    found, rows = Findings(TABLE, "test"), []
    for system in found.systems:
        for result in found.results(system):
            command = result.train_command
            if "--finetune-from-model" not in command:
                continue
            start = Path(command[command.index("--finetune-from-model") + 1]).parent.name
            stored = json.loads((HERE / f"multi30k/before-rl/{start}.json").read_bytes())
            old, new = (x["test"][str(BEAM)] for x in (stored["scores"], result.scores))
            row = {"system": system.name, "seed": str(result.seed)}
            row |= {"before": f"{old['score']:.2f}", "after": f"{new['score']:.2f}"}
            row["gain"] = f"{new['score'] - old['score']:+.2f}".replace("-", "−")
            row["brevity penalty"] = " to ".join(f"{x['brevity_penalty']:.3f}" for x in (old, new))
            rows.append(row)
    return rows


def _filled(match: re.Match[str]) -> str:
    special = {"headline": headline, "rl": rl_gains, "search": search}.get(match[2])
    return f"{match[1]}\n\n{markup.markdown(special() if special else means(HERE / match[2]))}"


def pages() -> dict[Path, str]:
    """What each generated file should hold."""
    texts = {
        path: re.sub(
            r"(<!-- table: (\S+) -->)\n(?:\n(?:\|.*\n)+)?", _filled, path.read_text("utf-8")
        )
        for path in (HERE.parent / "docs/results.md", HERE / "README.md")
    }
    for sweep in (TABLE, PART):
        texts[sweep / "runs.md"] = markup.markdown(tables.runs(Findings(sweep, None)).rows)
    return texts


if __name__ == "__main__":
    for page, text in pages().items():
        page.write_text(text, "utf-8")
