"""Short runs of the real commands on real text: Multi30k's sentences of up to ten tokens."""

import math
import statistics

import pytest
import sacrebleu

from ..commands import (
    ALPHADM,
    PROPOSALS,
    binarise,
    generate,
    hypotheses,
    logged,
    shared_data,
    train,
)

MODEL = """--arch lstm_alphadm_iwslt14 --encoder-embed-dim 64 --encoder-hidden-size 32
    --decoder-embed-dim 64 --decoder-hidden-size 64 --dropout 0.1
    --optimizer sgd --clip-norm 5 --sentence-avg --batch-size 16""".split()


@pytest.fixture(scope="module")
def work(once):
    """A folder with the text, `data` and a model trained by the paper's objective."""
    source = shared_data("multi30k/tok")

    def build(folder):
        for split in ("train", "valid", "test"):
            sides = [(source / f"{split}.{x}").read_bytes().split(b"\n") for x in ("de", "en")]
            pairs = [
                p for p in zip(*sides, strict=True) if 0 < max(len(x.split()) for x in p) <= 10
            ]
            for language, lines in zip(("de", "en"), zip(*pairs, strict=True), strict=True):
                (folder / f"{split}.{language}").write_bytes(b"\n".join(lines) + b"\n")
        data = binarise(folder, folder / "data", "--thresholdsrc", "4", "--thresholdtgt", "4")
        schedule = (
            "--lr 1 --lr-scheduler polynomial_decay --total-num-update 1600 --max-update 1600"
        )
        train(data, folder, *ALPHADM, *MODEL, *schedule.split())

    return once("multi30k", build)


def test_the_papers_objective_learns_to_translate(work):
    flags = ["--beam", "5", "--max-len-b", "20"]
    translations = hypotheses(generate(work / "data", work / "checkpoint_best.pt", *flags).stdout)
    references = (work / "test.en").read_text(encoding="utf-8").splitlines()

    def bleu(lines):
        return sacrebleu.corpus_bleu(lines, [references], tokenize="none", force=True).score

    # Fluent captions that ignore their source score as well against the wrong references.
    assert bleu(translations) > bleu(translations[::-1]) + 8


@pytest.mark.parametrize(
    "proposal", [name for name in PROPOSALS if name not in ("hamming", "model")]
)
def test_naming_a_proposal_alone_gives_a_run_that_learns(work, tmp_path, proposal):
    flags = ["--proposal", proposal, "--lr", "0.5", "--max-update", "100", "--log-interval", "5"]
    output = train(work / "data", tmp_path, *ALPHADM, *MODEL, *flags, "--no-save").stdout
    assert all(math.isfinite(update["loss"]) for update in logged(output, "train_inner"))
    assert logged(output, "valid")[-1]["ppl"] < 90  # of about 1,000 words
    assert "WARNING | alphadm_fairseq" not in output


def test_reinforcement_learning_raises_the_reward_of_its_samples(work, tmp_path):
    flags = ["--proposal", "model", "--finetune-from-model", work / "checkpoint_best.pt"]
    flags += ["--lr", "1", "--max-update", "150", "--log-interval", "15", "--no-save"]

    def rewards(*more):
        output = train(work / "data", tmp_path, *ALPHADM, *MODEL, *flags, *more).stdout
        assert "WARNING | alphadm_fairseq" not in output
        return [update["reward"] for update in logged(output, "train_inner")]

    # At a rate of 0, the same batches show what the starting model earns.
    trained, frozen = rewards(), rewards("--lr", "0")
    assert statistics.mean(trained[5:]) > 1.1 * statistics.mean(frozen[5:])
