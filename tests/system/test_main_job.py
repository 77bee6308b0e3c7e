"""The real fairseq-train and fairseq-generate, from data to translations."""

import re
import sys

import pytest
import torch

from ..commands import (
    ALPHADM,
    LSTM,
    PLUGIN,
    ROOT,
    SGD,
    TASK,
    TRANSFORMER,
    generate,
    hypotheses,
    logged,
    run,
    train,
    weights,
)


def test_a_transformer_with_only_the_two_flags(tiny_data, tmp_path):
    flags = [*PLUGIN, "--criterion", "alpha_divergence", *TRANSFORMER, *SGD, "--max-epoch", "2"]
    flags += ["--eval-bleu", "--eval-bleu-args", '{"beam": 1, "max_len_b": 5}']
    flags += ["--tensorboard-logdir", tmp_path / "board", "--num-batch-buckets", "2"]
    flags += ["--max-tokens", "300"]
    output = train(tiny_data, tmp_path, *flags).stdout
    assert "using --task raml_augmented_translation" in output
    assert output.count("objective: --proposal hamming --alpha 0.4 ") == 1
    assert "WARNING | alphadm_fairseq" not in output
    assert all(epoch["reward"] < 0 < epoch["ess"] < 1 for epoch in logged(output, "train"))
    first, second = logged(output, "valid")
    assert second["ppl"] < first["ppl"]
    assert "bleu" in second
    events = b"".join(path.read_bytes() for path in (tmp_path / "board" / "train").iterdir())
    for name in ("loss", "nll_loss", "ppl", "alpha", "ess", "reward"):
        assert bytes([len(name)]) + name.encode() + b"\x15" in events  # a tag, then its float

    # A post-norm encoder, and a checkpoint that holds --eval-bleu's numpy arrays.
    checkpoint = tmp_path / "checkpoint_best.pt"
    decoded = generate(tiny_data, checkpoint, "--beam", "10", "--max-len-b", "9").stdout
    assert len(hypotheses(decoded)) == 16
    references = re.findall(r"^T-(\d+)\t(.*)$", decoded, re.MULTILINE)
    clean = (tiny_data.parent / "text" / "test.en").read_text().splitlines()
    for number, reference in references:
        assert re.fullmatch(reference.replace("<<unk>>", r"\S+"), clean[int(number)])

    validate = ["fairseq-validate", tiny_data, *TASK, "--path", checkpoint, "--batch-size", "16"]
    validated = run(*validate, "--max-tokens", "300", "--log-format", "json", "--cpu").stdout
    assert logged(validated, "valid")[-1]["ppl"] == pytest.approx(second["ppl"], abs=0.011)


def test_both_warnings_appear_once(tiny_data, tmp_path):
    flags = """--logp-norm none --alpha 0.9 --max-edit-ratio 0.05 --batch-size 72 --max-epoch 21
        --no-save --disable-validation"""
    output = train(tiny_data, tmp_path, *ALPHADM, *LSTM, *SGD, *flags.split())
    assert output.stdout.count("too short to edit") == 1
    assert output.stdout.count("effective sample size has collapsed") == 1


def test_a_bad_flag_ends_the_command_without_a_traceback(tmp_path):
    done = train(tmp_path, tmp_path, *ALPHADM, *LSTM, *SGD, "--alpha", "2", check=False)
    assert done.returncode == 2
    assert "fairseq-train: error: --alpha must be between" in done.stdout
    assert "Traceback" not in done.stdout


def test_stops_and_loader_processes_change_no_bit(tiny_data, tmp_path):
    # At this rate validation soon gets worse, so the schedule has decisions to keep.
    flags = [*ALPHADM, *LSTM, *SGD, "--lr", "30", "--clip-norm", "1", "--alpha-anneal-step", "0.1"]
    flags += ["--lr-scheduler", "dev_decay"]
    whole = train(tiny_data, tmp_path / "whole", *flags, "--max-epoch", "6").stdout
    rates = [epoch["lr"] for epoch in logged(whole, "train")]
    before_decay = next(epoch for epoch in range(1, 5) if rates[epoch] < rates[epoch - 1])
    for stop in (["--max-epoch", before_decay], ["--max-update", "27"], ["--max-epoch", "6"]):
        train(tiny_data, tmp_path / "parts", *flags, *stop, "--num-workers", "1")
    expected, got = (weights(tmp_path / name / "checkpoint_last.pt") for name in ("whole", "parts"))
    assert torch.equal(got, expected)


def test_the_demo_learns_its_grammar(tmp_path):
    output = run(
        ROOT / "scripts" / "demo", tmp_path / "a demo", env={"ALPHADM_VENV": sys.prefix}
    ).stdout
    assert "synthetic" in output
    assert float(re.search(r"BLEU\S* = ([\d.]+)", output).group(1)) > 70
    assert re.search(r"^\| ML \| 2 \| [\d.]+ ± [\d.]+ \|$", output, re.MULTILINE)
    assert (tmp_path / "a demo/sweep/report/figure2.png").is_file()
