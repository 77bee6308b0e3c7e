import os
import re
import shutil

import pytest
import sacrebleu
from fairseq import options
from fairseq_cli import interactive

from alphadm_fairseq.checkpoints.export import export
from alphadm_fairseq.common.errors import UserError

from ..commands import ALPHADM, LSTM, PLUGIN, SGD, TASK, TRANSFORMER, hypotheses, logged, run, train
from ..corpora import (
    alphadm,
    bleu,
    decode,
    field,
    lines,
    trained_model,
    untrained_model,
    write_lines,
)


def stock(data, checkpoint, *flags):
    """What fairseq-generate prints without the plugin."""
    exported = checkpoint.with_name(f"{checkpoint.stem}.stock{os.getpid()}")
    export(checkpoint, exported, overwrite=True)
    command = ["fairseq-generate", data, "--path", exported, "--cpu", "--num-workers", "0"]
    return run(*command, "--beam", "2", *flags).stdout


@pytest.fixture(scope="module")
def model(once):
    return trained_model(once)


def replaced_by_stock_alignment(output, sources):
    """Applies the alignments that the stock task prints, which are right for unpadded batches."""
    results = []
    for line, links, source in zip(hypotheses(output), field(output, "A"), sources, strict=True):
        words = line.split()
        for link in links.split():
            i, j = map(int, link.split("-"))
            words[j] = source.split()[i] if words[j] == "<unk>" else words[j]
        results.append(" ".join(words))
    return results


@pytest.mark.parametrize("architecture", ["lstm", "transformer"])
def test_the_most_attended_word_is_copied_at_every_batch_size(model, tmp_path, architecture):
    data, checkpoint = model
    flags = ["--max-len-b", "12"]
    if architecture == "transformer":
        checkpoint = untrained_model(data, tmp_path / "t.pt", *TRANSFORMER)
        flags += ["--unkpen", "-9999", "--max-len-b", "3"]  # only unknown words
    alone = stock(data, checkpoint, *flags, "--print-alignment", "--batch-size", "1")
    assert sum("<unk>" in line for line in hypotheses(alone)) >= 10
    expected = replaced_by_stock_alignment(alone, lines(data / "text/test.tok.de"))
    for size in (1, 7, 40):
        output = decode(data, checkpoint, *flags, "--replace-unk", "--batch-size", size)
        assert hypotheses(output) == expected
    aligned = decode(data, checkpoint, *flags, "--replace-unk", "--print-alignment")
    assert field(aligned, "A") == field(alone, "A")
    assert hypotheses(aligned) == expected


def test_replacement_raises_bleu_against_the_true_text(model):
    data, _ = model
    output = decode(*model, "--replace-unk")
    assert field(output, "S") == lines(data / "text/test.tok.de")
    assert field(output, "T") == lines(data / "text/test.tok.en")
    assert bleu(output) > bleu(decode(*model)) + 10


def test_references_are_true_without_replacement_too(model):
    data, _ = model
    output, before = (command(*model, "--scoring", "sacrebleu") for command in (decode, stock))
    references = lines(data / "text/test.tok.en")
    assert hypotheses(output) == hypotheses(before)
    assert field(output, "T") == references != field(before, "T")
    true = sacrebleu.corpus_bleu(hypotheses(output), [references], force=True).score
    assert bleu(output) == round(true, 2) != bleu(before)


def test_the_task_need_not_be_named(model):
    data, checkpoint = model
    flags = ["--path", checkpoint, "--cpu", "--num-workers", "0", "--beam", "2"]
    output = run("fairseq-generate", data, *PLUGIN, *flags).stdout
    assert field(output, "T") == lines(data / "text/test.tok.en")
    assert bleu(output) == bleu(decode(*model))


def test_subwords_are_joined_before_they_are_scored(model, tmp_path):
    data, text = tmp_path / "data", model[0] / "text/test"
    splits = [f"--{split}={text}" for split in ("train", "valid", "test")]
    alphadm("prepare", "-s=de", "-t=en", *splits, "--keep-overlap", "--bpe=10", "--out", data)
    flags = ["--eval-bleu", "--eval-bleu-print-samples", "--eval-bleu-args", '{"max_len_b": 5}']
    log = train(data, tmp_path, *ALPHADM, *LSTM, *SGD, *flags, "--max-epoch", "1").stdout
    words = lines(data / "text/test.tok.en")
    assert set(re.findall("example reference: (.*)", log)) <= set(words)
    assert "example reference" in log
    assert "bleu" in logged(log, "valid")[0]
    given = data, tmp_path / "checkpoint_best.pt", "--max-len-b", "5"
    assert field(decode(*given), "T") == words
    pieces = field(decode(*given, "--remove-bpe", "none"), "T")
    assert pieces == lines(data / "text/test.bpe.en") != words


def test_interactive_copies_words_outside_the_source_vocabulary(model, tmp_path, capsys):
    data, checkpoint = model
    expected = hypotheses(decode(data, checkpoint, "--replace-unk"))
    known = {line.split()[0] for line in lines(data / "dict.de.txt")}
    sources = lines(data / "text/test.tok.de")
    assert (set(" ".join(sources).split()) - known) & set(" ".join(expected).split())

    typed = write_lines(tmp_path / "typed", [*sources, "", "hund sieht <pad> den ball ."])
    flags = [data, *TASK, "--path", checkpoint, "--input", typed]
    flags += "--cpu --beam 2 --replace-unk --buffer-size 20 --batch-size 8".split()
    parser = options.get_interactive_generation_parser()
    interactive.main(options.parse_args_and_arch(parser, [str(flag) for flag in flags]))
    *translated, blank, control = hypotheses(capsys.readouterr().out)
    assert translated == expected
    assert "<unk>" not in blank
    assert "<pad>" in control


def test_a_lexicon_translates_the_copied_word(model, tmp_path):
    data, _ = model
    known = {line.split()[0] for line in lines(data / "dict.en.txt")}
    copied = hypotheses(decode(*model, "--replace-unk"))
    word = next(word for word in " ".join(copied).split() if word not in known)
    lexicon = write_lines(tmp_path / "lexicon", [f"\ufeff{word}\tFOUND\r", "", "other word"])
    expected = [re.sub(rf"\b{word}\b", "FOUND", line) for line in copied]
    assert hypotheses(decode(*model, "--replace-unk", lexicon)) == expected


def test_fairseqs_raw_format_is_still_read(model, tmp_path):
    data, checkpoint = model
    raw = tmp_path / "raw"
    raw.mkdir()
    for lang in ("de", "en"):
        shutil.copy(data / f"dict.{lang}.txt", raw)
        shutil.copy(data / f"text/test.tok.{lang}", raw / f"test.de-en.{lang}")
    output = decode(raw, checkpoint, "--replace-unk", "--dataset-impl", "raw")
    assert hypotheses(output) == hypotheses(decode(*model, "--replace-unk"))


@pytest.fixture
def refused(capsys):
    def refused(*arguments):
        with pytest.raises((SystemExit, UserError)) as stop:
            decode(*arguments)
        return f"{stop.value} {capsys.readouterr().err}"

    return refused


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--remove-bpe"], "cannot be used with --post-process"),
        (["--score-reference"], "cannot be used with --score-reference"),
        (["no-lexicon"], "no-lexicon is none"),
        (["--gen-subset", "other"], "other.tok.de is missing"),
        (["-s", "fr", "-t", "en"], "no dictionaries"),
    ],
)
def test_replacement_is_refused_where_it_has_no_meaning(model, refused, flags, message):
    assert message in refused(*model, "--replace-unk", *flags)


def test_replacement_is_refused_on_subwords(model, refused, tmp_path):
    data, checkpoint = model
    out = tmp_path / "bpe"
    alphadm("prepare", "-s=de", "-t=en", "--train", data / "text/test", "--bpe=50", "--out", out)
    assert "holds subwords" in refused(out, checkpoint, "--replace-unk")
    (out / "bpe.codes").unlink()  # as another tool leaves it
    assert "holds subwords" in refused(out, checkpoint, "--replace-unk")


def test_replacement_is_refused_without_attention(model, refused, tmp_path):
    data, _ = model
    blind = untrained_model(data, tmp_path / "blind.pt", *LSTM, "--decoder-attention", "0")
    assert "no attention" in refused(data, blind, "--replace-unk")


def test_text_that_is_not_what_was_binarised_is_refused(model, refused, tmp_path):
    data = shutil.copytree(model[0], tmp_path / "data")
    path = data / "text/test.tok.en"
    first, second, third, *rest = lines(path)
    write_lines(path, [first, third, second, *rest])
    assert "test.tok.en, line 2" in refused(data, model[1])
    write_lines(path, [first])
    assert "has 1 lines, but the binarised data has 40" in refused(data, model[1])
