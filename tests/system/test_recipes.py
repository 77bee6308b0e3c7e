"""examples/iwslt14, shortened, from an archive in the release's format to BLEU."""

import os
import re
import shutil

import pytest
import torch
from fairseq.logging import metrics
from fairseq_cli import train

from ..commands import BIN, LSTM, TRANSFORMER, logged, run
from ..corpora import QUIET, RECIPES, SHORT_MODEL, alphadm, bleu, lines, trained_model
from ..in_process import config, parse


@pytest.fixture(scope="module")
def model(once):
    """What prepare.sh and train_alphadm.sh made."""
    return trained_model(once)


@pytest.fixture
def arguments(tmp_path):
    """Runs a recipe as far as a fairseq command, and returns that command's arguments."""

    def arguments(command, recipe, *words):
        stub = tmp_path / command
        stub.write_text('#!/bin/sh\nprintf "%s\\n" "$@" >&2\nexit 7\n')
        stub.chmod(0o755)
        path = os.pathsep.join([str(tmp_path), str(BIN), os.environ["PATH"]])
        done = run(RECIPES / recipe, *words, env={"PATH": path}, cwd=tmp_path, check=False)
        assert done.returncode == 7, done.stdout
        return done.stdout.splitlines()

    return arguments


def test_from_archive_to_a_bleu_that_three_scorers_agree_on(model, tmp_path):
    data, checkpoint = model
    shutil.copy(checkpoint, tmp_path / "a model.pt")
    output = run(RECIPES / "evaluate.sh", data, "a model.pt", *QUIET, cwd=tmp_path).stdout
    scores = dict(re.findall(r"^beam +(\d+): BLEU\S+ = ([\d.]+)", output, re.MULTILINE))
    assert list(scores) == ["1", "10"]
    references = data / "text/test.tok.en"
    for beam, score in scores.items():
        log, hyp, ref = (tmp_path / f"a model.beam{beam}.{end}" for end in ("log", "hyp", "ref"))
        assert lines(ref) == lines(references)
        theirs = run("sacrebleu", references, "-i", hyp, *"-tok none --force -b -w 2".split())
        assert float(score) == bleu(log.read_text("utf-8")) == float(theirs.stdout) > 60


@pytest.mark.parametrize(
    ("recipe", "alphas", "edits"),
    [
        ("ml", [0, 0], False),
        ("raml", [0, 0], True),
        ("alphadm", [0.4, 0.4], True),
        ("alphadm_annealed", [0, 0.03], True),
        ("payoff_hamming", [0, 0], True),
        ("payoff_edit", [0, 0], True),
        ("tilted", [0.4, 0.4], True),
        ("tilted_token", [0.4, 0.4], False),
    ],
)
def test_each_objective_trains_with_the_papers_settings(
    tiny_data, arguments, tmp_path, monkeypatch, recipe, alphas, edits
):
    """The recipe's command is run in this process, which saves a start of fairseq."""
    short = [*LSTM, *QUIET, "--max-epoch", "2", "--cpu"]
    words = arguments("fairseq-train", f"train_{recipe}.sh", tiny_data, tmp_path / "run", *short)
    epochs = []

    def record(stats):
        epochs.append(stats)
        return stats

    monkeypatch.setattr(train, "get_training_stats", record)
    monkeypatch.setattr(train.checkpoint_utils.save_checkpoint, "best", 1e9, raising=False)
    metrics.reset()
    train.main(config(parse(*words)))
    assert [epoch["alpha"] for epoch in epochs] == alphas
    assert (epochs[0]["reward"] < 0) == edits
    saved = torch.load(tmp_path / "run/checkpoint_last.pt", map_location="cpu")["cfg"]
    assert saved["dataset"]["batch_size"] == 128
    optimization = [saved["optimization"][name] for name in ("lr", "clip_norm", "sentence_avg")]
    assert optimization == [[0.5], 5, True]
    assert saved["lr_scheduler"]["lr_floor"] == 0.05


def test_reinforcement_learning_starts_from_a_model_and_picks_by_bleu(model, tmp_path):
    data, checkpoint = model
    short = [*SHORT_MODEL, *QUIET, "--max-update", "2", "--lr", "0.05"]
    output = run(RECIPES / "finetune_rl.sh", data, "rl", checkpoint, *short, cwd=tmp_path).stdout
    (epoch,), (valid,) = logged(output, "train"), logged(output, "valid")
    assert epoch["alpha"] == 1
    assert epoch["reward"] > 0.3  # An untrained model's samples earn next to nothing.
    assert (
        torch.load(tmp_path / "rl/checkpoint_best.pt")["extra_state"]["best"] == valid["bleu"] > 30
    )


def test_the_transformer_recipe_ends_in_an_export_and_its_score(model, tmp_path):
    text, data = model[0] / "text", tmp_path / "the data"
    sets = [
        f"--{x}={text / y}" for x, y in (("train", "test"), ("valid", "valid"), ("test", "valid"))
    ]
    alphadm("prepare", "-s=de", "-t=en", *sets, "--lowercase", "--joined-dictionary", "--out", data)
    short = [
        *TRANSFORMER,
        *QUIET,
        "--max-epoch=10",
        "--warmup-updates=9",
        "--max-target-positions=30",
    ]
    output = run(RECIPES / "../transformer/run.sh", data, "a run", *short, cwd=tmp_path).stdout
    assert "--consistency" in output
    expected = alphadm("score", tmp_path / "a run/test.hyp", text / "valid.en", "--lowercase").out
    assert output.endswith(expected)
    assert (tmp_path / "a run/model/manifest.json").is_file()


def test_subwords_are_joined_and_not_replaced(arguments, tmp_path):
    (tmp_path / "data").mkdir()
    (tmp_path / "data/bpe.codes").touch()
    words = arguments("fairseq-generate", "evaluate.sh", "data", "model.pt")
    assert "--remove-bpe" in words
    assert "--replace-unk" not in words


def test_a_flag_that_would_mislabel_the_scores_is_refused(tmp_path):
    done = run(RECIPES / "evaluate.sh", "data", "model.pt", "--beam=5", cwd=tmp_path, check=False)
    assert done.returncode == 2
    assert "for --beam=5, run fairseq-generate" in done.stdout


@pytest.mark.parametrize("recipe", sorted({x.name for x in RECIPES.glob("*.sh")} - {"common.sh"}))
def test_a_recipe_without_its_paths_says_how_to_call_it(recipe):
    done = run(RECIPES / recipe, "--help", check=False)
    assert done.returncode == 2
    assert f"Usage: {recipe} DATA" in done.stdout
