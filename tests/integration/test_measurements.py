"""The published figures follow from the stored results, and those from the example configs."""

import csv
import json
import re
import shutil

import pytest

from alphadm_fairseq.experiments.findings import Findings

from ..commands import ROOT, shared_data
from ..text import alphadm, lines

SWEEPS = sorted(path.parent for path in ROOT.glob("measurements/*/*/sweep.json"))
TABLE = ROOT / "measurements/multi30k/table"
PART = ROOT / "measurements/iwslt14/part"
PAGE = ROOT / "docs/results.md"
PREPARE = {"multi30k": [], "iwslt14": ["--min-count", "3"]}


def means(sweep, out, *flags):
    alphadm("report", sweep, "--out", out, *flags)
    return [row for row in lines(out / "table1.md")[2:] if "n/a" not in row]


def title(sweep):
    return f"{sweep.parent.name}/{sweep.name}"


@pytest.mark.parametrize("sweep", [x for x in SWEEPS if x != TABLE], ids=title)
def test_the_page_has_the_scores_of_every_setting_that_was_tried(sweep, tmp_path):
    rows = means(sweep, tmp_path)
    assert rows
    assert [row for row in rows if row not in lines(PAGE)] == []


def test_the_page_has_the_scores_of_every_system_that_was_run(tmp_path):
    pairs = zip(means(TABLE, tmp_path), means(TABLE, tmp_path, "--split", "valid"), strict=True)
    rows = [f"{test}{valid.split('|')[-2]}|" for test, valid in pairs]
    assert rows
    assert [row for row in rows if row not in lines(PAGE)] == []


@pytest.mark.parametrize("sweep", [TABLE, PART], ids=title)
def test_the_published_runs_are_those_of_the_stored_results(sweep, tmp_path):
    alphadm("report", sweep, "--out", tmp_path)
    assert lines(sweep / "runs.md") == lines(tmp_path / "runs.md")


def test_the_published_differences_are_those_of_the_stored_results(tmp_path):
    alphadm("report", TABLE, "--out", tmp_path)
    # The last column holds the p-values, which need the translations.
    rows = [row.rsplit("|", 2)[0] for row in lines(tmp_path / "differences.md")[2:]]
    widest = [row.replace("| 10 |", "|") for row in rows if "| 10 |" in row and "n/a" not in row]
    assert widest
    assert [row for row in widest if row not in PAGE.read_text("utf-8")] == []


def test_the_published_gains_of_rl_are_over_the_runs_that_it_started_from():
    found, rows = Findings(TABLE, "test"), []
    for system in found.systems:
        for result in found.results(system):
            command = result.train_command
            if "--finetune-from-model" in command:
                start = command[command.index("--finetune-from-model") + 1].split("/")[-2]
                stored = json.loads((TABLE.parent / "before-rl" / f"{start}.json").read_bytes())
                before, after = stored["scores"]["test"]["10"]["score"], result.bleu("test", 10)
                scores = f"{before:.2f} | {after:.2f} | {after - before:+.2f}".replace("-", "−")
                rows.append(f"| {system.name} | {result.seed} | {scores} |")
    assert rows
    assert [row for row in rows if row not in PAGE.read_text("utf-8")] == []


def test_the_readme_repeats_the_stored_means(tmp_path):
    alphadm("report", TABLE, "--out", tmp_path)
    rows = csv.DictReader(lines(tmp_path / "table1.csv"))
    stored = {x["system"]: x for x in rows if x["beam"] == "10"}
    headline = [stored[name] for name in ("α-DM", "ML", "label smoothing", "RL")]
    figures = [f"{float(x['mean']):.2f} ± {float(x['sd']):.2f}" for x in headline]
    assert re.findall(r"[\d.]+ ± \d+\.\d+", (ROOT / "README.md").read_text("utf-8")) == figures


@pytest.mark.parametrize("sweep", SWEEPS, ids=title)
def test_a_sweep_of_the_example_config_takes_the_stored_runs_for_its_own(sweep, once, tmp_path):
    corpus = sweep.parent.name
    text = shared_data(f"{corpus}/tok")

    def prepare(folder):
        splits = [f"--{split}={text / split}" for split in ("train", "valid", "test")]
        flags = ["-s", "de", "-t", "en", "--tokenized", "--keep-overlap", *PREPARE[corpus]]
        alphadm("prepare", *flags, *splits, "--out", folder / "data")

    data = once(f"whole-{corpus}", prepare) / "data"
    out = shutil.copytree(sweep, tmp_path / "sweep")
    config = ROOT / "examples" / corpus / f"{sweep.name}.toml"
    printed = alphadm("sweep", config, "--data", data, "--out", out, "--dry-run").out

    systems = json.loads((sweep / "sweep.json").read_bytes())["systems"]
    planned = {run["name"] for system in systems for run in system["runs"]}
    stored = {path.stem for path in sweep.glob("results/*.json")}
    assert stored <= planned
    assert printed.startswith(f"# {len(planned)} runs, of which {len(stored)} are done\n")
