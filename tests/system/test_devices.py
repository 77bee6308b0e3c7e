"""Training, resuming and decoding through the real commands, on each device."""

import pytest

from ..commands import (
    ALPHADM,
    MODELS,
    PRECISIONS,
    PROPOSALS,
    SGD,
    generate,
    hypotheses,
    logged,
    on,
    train,
)

CASES = [("cpu", "transformer", "hamming", [])] + [
    pytest.param("cuda", model, proposal, flags, marks=pytest.mark.gpu)
    for model, proposal in (("lstm", "tilted"), ("transformer", "hamming"))
    for flags in ([], *([x] for x in PRECISIONS))
]


@pytest.mark.parametrize(("device", "model", "proposal", "precision"), CASES, ids=str)
def test_a_run_learns_resumes_and_decodes(tiny_data, tmp_path, device, model, proposal, precision):
    flags = [*ALPHADM, *MODELS[model], *PROPOSALS[proposal], *SGD, *precision]
    flags += "--optimizer adam --lr 0.02 --update-freq 2 --eval-bleu".split()
    flags += ["--eval-bleu-args", '{"beam": 1, "max_len_b": 12}']
    runs = [train(tiny_data, tmp_path, *flags, "--max-epoch", n, device=device) for n in (3, 6)]
    epochs = [epoch for done in runs for epoch in logged(done.stdout, "valid")]
    assert [epoch["epoch"] for epoch in epochs] == [1, 2, 3, 4, 5, 6]
    assert epochs[-1]["ppl"] < 0.8 * epochs[0]["ppl"]

    decoding = [tiny_data, tmp_path / "checkpoint_last.pt", "--beam", "2"]
    outputs = [hypotheses(generate(*decoding, *on(x)).stdout) for x in {device, "cpu"}]
    assert len(outputs[0]) == 16
    assert outputs[0] == outputs[-1]
