import json
import re
import shutil

import pytest
import sacrebleu
from fairseq import options
from fairseq_cli import generate as stock

from ..commands import SGD, TASK, TRANSFORMER, generate, hypotheses, run
from ..in_process import trainer_for
from ..text import SMALL_LSTM, alphadm, lines, trained_model, write_lines

STOCK_TASK = ["--task", "translation"]


@pytest.fixture(scope="module")
def model(once):
    return trained_model(once)


@pytest.fixture
def decode(tmp_path):
    """fairseq-generate in this process. Returns what it prints."""

    def decode(data, checkpoint, *flags):
        common = [data, *TASK, "--path", checkpoint, "--cpu", "--num-workers", "0", "--beam", "2"]
        words = [str(word) for word in (*common, "--results-path", tmp_path, *flags)]
        stock.main(options.parse_args_and_arch(options.get_generation_parser(), words))
        return (tmp_path / "generate-test.txt").read_text("utf-8")

    return decode


def untrained(data, path, *architecture):
    trainer = trainer_for(data, *architecture, *SGD)
    trainer.save_checkpoint(str(path), {})
    return path


def field(output, kind):
    rows = re.findall(rf"^{kind}-(\d+)\t(.*)$", output, re.MULTILINE)
    return [text for _, text in sorted(rows, key=lambda row: int(row[0]))]


def bleu(output):
    return float(re.search(r"beam=\d+: BLEU4? = ([\d.]+)", output)[1])


def replaced_by_hand(output, sources):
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
def test_the_most_attended_word_is_copied_at_every_batch_size(
    model, decode, tmp_path, architecture
):
    data, checkpoint = model
    flags = ["--unkpen", "-4", "--max-len-b", "12"]  # many unknown words
    if architecture == "transformer":
        checkpoint = untrained(data, tmp_path / "t.pt", *TRANSFORMER)
        flags += ["--unkpen", "-99", "--max-len-b", "3"]
    alone = decode(data, checkpoint, *flags, *STOCK_TASK, "--print-alignment", "--batch-size", "1")
    assert sum("<unk>" in line for line in hypotheses(alone)) >= 10
    expected = replaced_by_hand(alone, lines(data / "text/test.tok.de"))
    for size in (1, 7, 100):
        output = decode(data, checkpoint, *flags, "--replace-unk", "--batch-size", size)
        assert hypotheses(output) == expected
    aligned = decode(data, checkpoint, *flags, "--replace-unk", "--print-alignment")
    assert field(aligned, "A") == field(alone, "A")
    assert hypotheses(aligned) == expected


def test_replacement_raises_bleu_and_three_scorers_agree(model, decode, tmp_path):
    data, checkpoint = model
    output = generate(data, checkpoint, "--beam", "2", "--replace-unk").stdout
    references = data / "text/test.tok.en"
    assert field(output, "S") == lines(data / "text/test.tok.de")
    assert field(output, "T") == lines(references)
    assert bleu(output) > bleu(decode(data, checkpoint))

    hyp = write_lines(tmp_path / "hyp", hypotheses(output))
    ours = json.loads(alphadm("score", hyp, references, "--tokenized", "--json").out)["score"]
    theirs = run("sacrebleu", references, "-i", hyp, *"-tok none --force -b -w 2".split()).stdout
    assert bleu(output) == round(ours, 2) == float(theirs)


def test_references_are_true_without_replacement_too(model, decode):
    data, _ = model
    output, before = (decode(*model, "--scoring", "sacrebleu", *x) for x in ([], STOCK_TASK))
    references = lines(data / "text/test.tok.en")
    assert hypotheses(output) == hypotheses(before)
    assert field(output, "T") == references != field(before, "T")
    true = sacrebleu.corpus_bleu(hypotheses(output), [references], force=True).score
    assert bleu(output) == round(true, 2) != bleu(before)


def test_interactive_copies_words_outside_the_source_vocabulary(model, decode):
    data, checkpoint = model
    expected = hypotheses(decode(data, checkpoint, "--replace-unk"))
    known = {line.split()[0] for line in lines(data / "dict.de.txt")}
    sources = lines(data / "text/test.tok.de")
    assert (set(" ".join(sources).split()) - known) & set(" ".join(expected).split())

    flags = "--beam 2 --replace-unk --buffer-size 40 --batch-size 8".split()
    typed = "".join(f"{line}\n" for line in [*sources, "", "<pad> sieht den ball ."])
    output = run("fairseq-interactive", data, *TASK, "--path", checkpoint, *flags, input=typed)
    *translated, blank, control = hypotheses(output.stdout)
    assert translated == expected
    assert "<unk>" not in blank
    assert control.startswith("<pad>")


def test_a_lexicon_translates_the_copied_word(model, decode, tmp_path):
    data, _ = model
    known = {line.split()[0] for line in lines(data / "dict.en.txt")}
    copied = hypotheses(decode(*model, "--replace-unk"))
    word = next(word for word in " ".join(copied).split() if word not in known)
    lexicon = write_lines(tmp_path / "lexicon", [f"{word} FOUND"])
    expected = [re.sub(rf"\b{word}\b", "FOUND", line) for line in copied]
    assert hypotheses(decode(*model, "--replace-unk", lexicon)) == expected


def test_fairseqs_raw_format_is_still_read(model, decode, tmp_path):
    data, checkpoint = model
    raw = tmp_path / "raw"
    raw.mkdir()
    for lang in ("de", "en"):
        shutil.copy(data / f"dict.{lang}.txt", raw)
        shutil.copy(data / f"text/test.tok.{lang}", raw / f"test.de-en.{lang}")
    output = decode(raw, checkpoint, "--replace-unk", "--dataset-impl", "raw")
    assert hypotheses(output) == hypotheses(decode(*model, "--replace-unk"))


@pytest.fixture
def refused(decode, capsys):
    def refused(*arguments):
        with pytest.raises(SystemExit) as stop:
            decode(*arguments)
        assert stop.value.code
        return f"{stop.value.code} {capsys.readouterr().err}"

    return refused


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--remove-bpe"], "cannot be used with --post-process"),
        (["--score-reference"], "cannot be used with --score-reference"),
        (["no-lexicon"], "no-lexicon is not such a file"),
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
    blind = untrained(data, tmp_path / "blind.pt", *SMALL_LSTM, "--decoder-attention", "0")
    assert "no attention" in refused(data, blind, "--replace-unk")


def test_text_that_is_not_what_was_binarised_is_refused(model, refused, tmp_path):
    data = shutil.copytree(model[0], tmp_path / "data")
    path = data / "text/test.tok.en"
    first, second, third, *rest = lines(path)
    write_lines(path, [first, third, second, *rest])
    assert "test.tok.en, line 2" in refused(data, model[1])
    write_lines(path, [first])
    assert "has 1 lines, but the binarised data has 100" in refused(data, model[1])
