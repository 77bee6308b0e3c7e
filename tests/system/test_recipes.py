"""examples/iwslt14, shortened, from an archive in the release's format to BLEU."""

import re

import pytest
import sacrebleu
import torch

from alphadm_fairseq.corpus import demo

from ..commands import LSTM, ROOT, logged, run
from ..text import SMALL_LSTM, alphadm, as_written, lines, pack, write_release

RECIPES = ROOT / "examples/iwslt14"
QUIET = "--num-workers 0 --log-format json".split()


@pytest.fixture(scope="module")
def work(once):
    """A folder far from the checkout, with an archive and the data that prepare.sh made of it."""

    def build(folder):
        corpus = demo.generate({"train": 1500, "test": 40})
        train, test = ([as_written(pair) for pair in pairs] for pairs in corpus.values())
        archive = pack(write_release(folder / "de-en", train, test))
        run(RECIPES / "prepare.sh", "the data", archive.name, "--workers", "1", cwd=folder)

    return once("recipes", build)


def evaluate(work, data, name, *flags):
    """Runs evaluate.sh, checks its figures against the stored references, and returns them."""
    checkpoint = f"{name}/checkpoint_best.pt"
    output = run(RECIPES / "evaluate.sh", data, checkpoint, *QUIET, *flags, cwd=work).stdout
    scores = dict(re.findall(r"^beam +(\d+): BLEU\S+ = ([\d.]+)", output, re.MULTILINE))
    assert list(scores) == ["1", "10"]
    references = lines(work / data / "text/test.tok.en")
    for beam, score in scores.items():
        stem = work / name / f"checkpoint_best.beam{beam}"
        assert lines(stem.with_name(f"{stem.name}.ref")) == references
        made = lines(stem.with_name(f"{stem.name}.hyp"))
        true = sacrebleu.corpus_bleu(made, [references], tokenize="none", smooth_method="none")
        assert score == f"{true.score:.2f}"
    return [float(score) for score in scores.values()]


def test_from_archive_to_bleu(work):
    short = [*SMALL_LSTM, *"--batch-size 16 --max-epoch 6 --dropout 0.1".split(), *QUIET]
    output = run(RECIPES / "train_alphadm.sh", "the data", "a run", *short, cwd=work).stdout
    assert [epoch["alpha"] for epoch in logged(output, "train")] == [0.4] * 6
    assert min(evaluate(work, "the data", "a run")) > 20


@pytest.mark.parametrize(
    ("recipe", "alphas", "edits"),
    [("ml", [0, 0], False), ("raml", [0, 0], True), ("alphadm_annealed", [0, 0.03], True)],
)
def test_each_objective_trains_with_the_papers_settings(work, recipe, alphas, edits):
    short = [*LSTM, "--max-epoch", "2", *QUIET]
    output = run(RECIPES / f"train_{recipe}.sh", "the data", recipe, *short, cwd=work).stdout
    epochs = logged(output, "train")
    assert [epoch["alpha"] for epoch in epochs] == alphas
    assert (epochs[0]["reward"] < 0) == edits
    config = torch.load(work / recipe / "checkpoint_best.pt", map_location="cpu")["cfg"]
    assert config["dataset"]["batch_size"] == 128
    optimization = [config["optimization"][name] for name in ("lr", "clip_norm", "sentence_avg")]
    assert optimization == [[0.5], 5, True]
    assert config["lr_scheduler"]["lr_floor"] == 0.05


def test_the_subword_variant_is_scored_on_words(work):
    alphadm("prepare-iwslt14", work / "de-en.tgz", "--bpe", "100", "--out", work / "bpe")
    run(RECIPES / "train_ml.sh", "bpe", "pieces", *LSTM, "--max-update", "2", *QUIET, cwd=work)
    evaluate(work, "bpe", "pieces", "--max-len-b", "5")


@pytest.mark.parametrize("recipe", ["prepare.sh", "train_ml.sh", "evaluate.sh"])
def test_a_recipe_without_its_paths_says_how_to_call_it(recipe):
    done = run(RECIPES / recipe, "--help", check=False)
    assert done.returncode == 2
    assert f"Usage: {recipe} DATA" in done.stdout
