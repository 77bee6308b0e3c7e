"""The published figures follow from the stored results, and those from the example configs."""

import json
import re
import runpy
import shutil

import pytest

from alphadm_fairseq.experiments import tables
from alphadm_fairseq.experiments.findings import Findings
from alphadm_fairseq.objective.presets import PRESETS

from ..commands import ROOT, shared_data
from ..corpora import alphadm

SWEEPS = sorted(path.parent for path in ROOT.glob("measurements/*/*/sweep.json"))
TABLE = ROOT / "measurements/multi30k/table"
# For each folder of measurements: its text, how many training pairs of it, and prepare's flags.
PREPARE = {
    "multi30k": ("multi30k/tok", None, "--tokenized --keep-overlap"),
    "iwslt14": ("iwslt14/tok", None, "--tokenized --keep-overlap --min-count 3"),
    "transformer": ("multi30k/raw", 10_000, "--bpe 2000 --lowercase --joined-dictionary"),
}


def title(sweep):
    return f"{sweep.parent.name}/{sweep.name}"


def searched():
    rows = runpy.run_path(str(ROOT / "measurements/tables.py"))["search"]()
    return {row["system"]: float(row["sacreBLEU"]) for row in rows}


def test_the_published_tables_are_those_of_the_stored_results():
    pages = runpy.run_path(str(ROOT / "measurements/tables.py"))["pages"]()
    assert ROOT / "docs/results.md" in pages
    for path, text in pages.items():
        assert "|---" in text
        assert path.read_text("utf-8") == text, "run: python measurements/tables.py"


def test_the_readme_repeats_the_stored_means():
    stored = {
        row["system"]: row["tokenised BLEU, beam 10"]
        for row in tables.means(Findings(TABLE, "test")).rows
    }
    figures = [stored[name] for name in ("α-DM", "ML", "label smoothing", "RL")]
    readme = (ROOT / "README.md").read_text("utf-8")
    assert re.findall(r"[\d.]+ ± \d+\.\d+", readme) == figures

    bleu = searched()
    one_view = max(x for name, x in bleu.items() if name.startswith("one view"))
    best = max(bleu.values())
    assert f"{best:.2f} sacreBLEU where label smoothing scores {one_view:.2f}" in readme


def test_the_recommended_preset_is_the_best_of_the_search():
    bleu = searched()
    config = (ROOT / "examples/transformer/search.toml").read_text("utf-8")
    own = PRESETS["recommended"].items() - PRESETS["label-smoothing"].items()
    flags = " ".join(f"--{name.replace('_', '-')} {value}" for name, value in sorted(own))
    assert f'"{max(bleu, key=bleu.get)}".train = "{flags}"' in config


@pytest.mark.parametrize("sweep", SWEEPS, ids=title)
def test_a_sweep_of_the_example_config_takes_the_stored_runs_for_its_own(sweep, once, tmp_path):
    corpus = sweep.parent.name
    name, pairs, flags = PREPARE[corpus]
    text = shared_data(name)

    def prepare(folder):
        for side in ("train.de", "train.en"):
            (folder / side).write_bytes(
                b"".join((text / side).read_bytes().splitlines(True)[:pairs])
            )
        splits = ["--train", folder / "train", "--valid", text / "valid", "--test", text / "test"]
        alphadm(
            "prepare", "-s", "de", "-t", "en", *flags.split(), *splits, "--out", folder / "data"
        )

    data = once(f"whole-{corpus}", prepare) / "data"
    out = shutil.copytree(sweep, tmp_path / "sweep")
    config = ROOT / "examples" / corpus / f"{sweep.name}.toml"
    printed = alphadm("sweep", config, "--data", data, "--out", out, "--dry-run").out

    systems = json.loads((sweep / "sweep.json").read_bytes())["systems"]
    planned = {run["name"] for system in systems for run in system["runs"]}
    stored = {path.stem for path in sweep.glob("results/*.json")}
    assert stored <= planned
    assert printed.startswith(f"# {len(planned)} runs, of which {len(stored)} are done\n")
