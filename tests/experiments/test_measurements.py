"""The published figures follow from the stored translations, and those from the example configs."""

import json
import runpy

import pytest

from alphadm_fairseq.experiments.findings import Findings
from alphadm_fairseq.objective.presets import PRESETS

from ..commands import ROOT, shared_data
from ..corpora import alphadm
from ..sweeps import commands

SWEEPS = sorted(path.parent for path in ROOT.glob("measurements/*/*/sweep.json"))
DATA = ROOT / "tests/stored/data-v1"


def test_the_published_tables_are_those_of_the_stored_translations():
    corpora = shared_data("multi30k").parent
    for path, text in runpy.run_path(str(ROOT / "measurements/tables.py"))["pages"](
        corpora
    ).items():
        assert "| sacreBLEU | chrF |" in text
        assert path.read_text("utf-8") == text, "run: python measurements/tables.py CORPORA"


def test_the_recommended_preset_is_the_best_of_the_search():
    found = Findings(ROOT / "measurements/transformer/search", "valid")
    best = max(found.systems, key=lambda system: found.scores(system, 5)[1])
    config = (ROOT / "examples/transformer/search.toml").read_text("utf-8")
    own = PRESETS["recommended"].items() - PRESETS["label-smoothing"].items()
    flags = " ".join(f"--{name.replace('_', '-')} {x}" for name, x in sorted(own))
    assert f'"{best.name}".train = "{flags}"' in config


def settings(command):
    """Each flag with its last value, but for those that name a run's folder."""
    flags = " ".join(command[2:]).replace("=", " ").split("--")[1:]
    named = dict(flag.strip().partition(" ")[::2] for flag in flags)
    return frozenset(x for x in named.items() if x[0] not in ("save-dir", "finetune-from-model"))


@pytest.mark.parametrize("sweep", SWEEPS, ids=lambda x: x.name)
def test_the_stored_runs_are_those_of_the_example_config(sweep, tmp_path):
    config = ROOT / "examples" / sweep.parent.name / f"{sweep.name}.toml"
    printed = alphadm("sweep", config, "--data", DATA, "--out", tmp_path, "--dry-run").out
    planned = set(map(settings, commands(printed, "fairseq-train")))
    stored = [json.loads(x.read_bytes())["train_command"] for x in sweep.glob("results/*.json")]
    assert stored
    assert set(map(settings, stored)) <= planned
