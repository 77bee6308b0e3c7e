"""Every objective's update on a device that is not the host, and what it asks of that device."""

import json
import subprocess
import sys

import pytest

from ..commands import ALPHADM, MODELS, PROPOSALS, ROOT, SGD, TRANSFORMER, run, train

OBJECTIVES = PROPOSALS | {
    "default": [],
    "two views": "--preset simcut".split(),
    "edited views": "--consistency 1 --view-noise 0.2 --view-noise-kind edit".split(),
    "teacher": "--teacher START".split(),
    "anchor": [*PROPOSALS["model"], "--anchor=0.1", "--likelihood-weight=1"],
}
SAMPLING = [name for name in PROPOSALS if name != "tilted-token"]
DEEP = [*TRANSFORMER, *"--encoder-layers 6 --decoder-layers 6 --optimizer adam --lr 1e-4".split()]


@pytest.fixture(scope="module")
def counts(once, tiny_data):
    def build(folder):
        train(tiny_data, folder, *SGD, *TRANSFORMER, "--max-update", 1)
        start = str(folder / "checkpoint_last.pt")
        cases = {}
        for model, shape in {**MODELS, "deep": DEEP}.items():
            flags = [*SGD, "--lr", "0.01", *shape, "--dropout", "0", "--clip-norm", "5"]
            cases[f"{model} stock"] = flags
            for name in ["default"] if model == "deep" else OBJECTIVES:
                own = [start if x == "START" else x for x in OBJECTIVES[name]]
                own += ["--finetune-from-model", start] * (name == "anchor")
                cases[f"{model} {name}"] = [*ALPHADM, *flags, *own]
        for name in SAMPLING:
            cases[f"more {name}"] = [*cases[f"lstm {name}"], "--samples-per-source", "12"]
        command = [sys.executable, "-m", "tests.stand_in_device", tiny_data]
        done = run(*command, input=json.dumps(cases), stderr=subprocess.PIPE, cwd=ROOT, check=False)
        assert done.returncode == 0, done.stderr[-3000:]
        (folder / "counts.json").write_text(done.stdout)

    return json.loads((once("stand-in", build) / "counts.json").read_text())


def test_every_objective_has_the_hosts_gradient(counts):
    assert len(counts) > 2 * len(OBJECTIVES)
    assert not {name: x for name, x in counts.items() if not x["error"] < 1e-3}


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("objective", ["default", "two views", "tilted-token"])
def test_no_more_waits_than_stock(counts, model, objective):
    assert 0 < counts[f"{model} {objective}"]["waits"] <= counts[f"{model} stock"]["waits"]


@pytest.mark.parametrize("proposal", SAMPLING)
def test_more_samples_add_no_waits(counts, proposal):
    assert counts[f"more {proposal}"]["waits"] <= counts[f"lstm {proposal}"]["waits"]


def test_a_transformer_launches_no_more_than_stock(counts):
    assert 0 < counts["deep default"]["launches"] <= counts["deep stock"]["launches"]
