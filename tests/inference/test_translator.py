import itertools
import json
import shutil
import subprocess
import sys
import tracemalloc

import pytest
import sacrebleu
import torch

from alphadm_fairseq import Translator
from alphadm_fairseq.inference.words import cut
from alphadm_fairseq.text.manifest import Processing
from alphadm_fairseq.text.pieces import join_subwords
from alphadm_fairseq.text.tokenizer import Tokenizer

from ..commands import LSTM, binarise, hypotheses, run
from ..corpora import (
    alphadm,
    decode,
    error_line,
    field,
    lines,
    trained_model,
    untrained_model,
)


@pytest.fixture(scope="module")
def model(once):
    return trained_model(once)


def translate(model, text, *flags):
    data, checkpoint = model
    return alphadm("translate", checkpoint, "--data", data, *flags, stdin=text).out.split("\n")[:-1]


def test_raw_text_is_translated_as_fairseq_generate_translates_the_test_set(model):
    data, checkpoint = model
    sources = (data / "text/test.de").read_bytes()
    output = decode(data, checkpoint, "--beam", "3", "--unnormalized", "--replace-unk")
    expected = [line.replace(" .", ".") for line in hypotheses(output)]
    for size in (3, 64):
        flags = ["--beam", "3", "--lenpen", "0", "--batch-size", size]
        assert translate(model, sources, *flags) == expected
    references = [lines(data / "text/test.en")]
    assert sacrebleu.corpus_bleu(expected, references, lowercase=True).score > 60


def test_every_line_gets_one_line_from_the_real_command(model, tmp_path):
    odd = tmp_path / "it's a ${name}: [x].pt"  # A path is not syntax.
    data = shutil.copytree(model[0], odd / "data")
    checkpoint = shutil.copy(model[1], odd / "a:b.pt")
    sentence = "Zoë sieht den Ball."
    typed = ["", sentence, " \t", f"{sentence} " * 300, sentence.replace(" ", "\r", 1), ""]
    done = run(
        *("alphadm", "translate", checkpoint, "--data", data),
        input="\r\n".join(typed) + "\r\n",
        stderr=subprocess.PIPE,
        env={"PYTHONIOENCODING": "ascii"},
    )
    (one,) = translate(model, sentence.encode())
    assert one.startswith("zoë sees the ball")
    assert done.stdout.split("\n") == ["", one, "", " ".join([one] * 300), one, "", ""]
    (warning,) = done.stderr.splitlines()
    assert "line 4 has 1500 tokens" in warning


def test_no_input_gives_no_output_and_bad_input_gives_none_either(model):
    data, checkpoint = model
    assert translate(model, b"") == []
    text = "Anna sieht den Ball.\nAnna sieht die Tür.\n"
    told = error_line("translate", checkpoint, "--data", data, stdin=text.encode("cp1252"))
    assert "standard input, line 2" in told
    named = translate(model, text.encode("cp1252"), "--encoding", "windows-1252")
    assert named == translate(model, text.encode())


def test_text_that_the_model_hardly_knows_gets_a_warning(model, caplog):
    translate(model, b"Anna sieht den Ball.")
    assert not [message for message in caplog.messages if "does not know" in message]
    translate(model, b"Anna sees the ball.")
    assert "does not know 3 of the input's 5 tokens; it expects de text" in caplog.messages[-1]


def test_subword_models_read_and_write_what_fairseq_generate_does(model, tmp_path):
    data, checkpoint = tmp_path / "data", tmp_path / "model.pt"
    text = model[0] / "text"
    splits = ["--train", text / "test.tok", "--valid", text / "valid.tok"]
    alphadm("prepare", "-s=de", "-t=en", *splits, "--tokenized", "--bpe=40", "--out", data)
    untrained_model(data, checkpoint, *LSTM)

    output = decode(data, checkpoint, *"--gen-subset valid --beam 1 --remove-bpe".split())
    assert field(output, "T") == lines(text / "valid.tok.en")
    translated = translate((data, checkpoint), (text / "valid.tok.de").read_bytes(), "--beam", "1")
    assert translated == hypotheses(output)
    assert len(set(translated)) > 10

    assert "other dictionaries" in error_line("translate", checkpoint, "--data", model[0])


def test_subwords_that_came_with_the_text_are_joined(model, tmp_path):
    ours, theirs, text = tmp_path / "ours", tmp_path / "theirs", model[0] / "text"
    common = ["prepare", "-s=de", "-t=en", "--tokenized", "--min-count=1"]
    alphadm(*common, "--train", text / "test.tok", "--bpe=40", "--out", ours)
    splits = ["--train", ours / "text/train.bpe", "--valid", ours / "text/valid.bpe"]
    alphadm(*common, *splits, "--out", theirs)
    checkpoint = untrained_model(ours, tmp_path / "model.pt", *LSTM)  # The dictionaries are equal.
    expected = translate((ours, checkpoint), (ours / "text/train.tok.de").read_bytes())
    assert translate((theirs, checkpoint), (ours / "text/train.bpe.de").read_bytes()) == expected


def test_a_folder_is_used_in_the_direction_that_it_was_trained_in(model, tmp_path):
    data, _ = model
    back = untrained_model(data, tmp_path / "back.pt", *LSTM, "-s", "en", "-t", "de")
    output = decode(data, back, *"-s en -t de --beam 1 --replace-unk".split())
    translated = translate((data, back), (data / "text/test.en").read_bytes(), "--beam", "1")
    assert ["".join(x.split()) for x in translated] == [
        "".join(x.split()) for x in hypotheses(output)
    ]

    for lang, name in (("de", "nl"), ("en", "en")):
        shutil.copy(data / f"text/test.{lang}", tmp_path / f"train.{name}")
    other = tmp_path / "other"
    alphadm("prepare", "-s=nl", "-t=en", "--train", tmp_path / "train", "--out", other)
    assert "dict.de.txt does not exist; name the data folder for en-de" in error_line(
        "translate", back, "--data", other
    )


def test_an_ensembles_n_best_lists_are_those_of_fairseq_generate(model, tmp_path):
    data, checkpoint = model
    both = f"{checkpoint}:{untrained_model(data, tmp_path / 'other.pt', *LSTM)}"
    flags = ["--beam", "3", "--nbest", "2", "--lenpen", "1.5"]
    output = decode(data, both, *flags, "--replace-unk")
    rows = [line[2:].split("\t") for line in output.splitlines() if line.startswith("H-")]
    rows.sort(key=lambda row: int(row[0]))
    lists = translate((data, both), (data / "text/test.de").read_bytes(), *flags)
    found = [entry for line in lists for entry in json.loads(line)]
    assert [x["text"] for x in found] == [text.replace(" .", ".") for *_, text in rows]
    assert [x["score"] for x in found] == pytest.approx([float(x[1]) for x in rows], abs=1e-4)
    assert "needs a --beam of 9" in error_line(
        "translate", both, "--data", data, "--nbest=9", stdin=b"a"
    )


def test_the_chosen_length_penalty_is_the_best_of_searches_with_each(model, tmp_path):
    data, checkpoint = model
    weak = f"{checkpoint}:{untrained_model(data, tmp_path / 'other.pt', *LSTM)}"
    sources, references = (lines(data / f"text/valid.{lang}") for lang in ("de", "en"))

    def bleu(lenpen):
        output = decode(data, weak, "--gen-subset=valid", "--replace-unk", f"--lenpen={lenpen}")
        return sacrebleu.corpus_bleu(hypotheses(output), [references], lowercase=True).score

    chosen = Translator.load(weak, data).tune_lenpen(sources, references)
    scores = {lenpen: bleu(lenpen) for lenpen in {0, 1, 3, chosen}}
    assert scores[chosen] == max(scores.values()) > min(scores.values())
    done = alphadm("translate", weak, "--data", data, "--lenpen", "auto", stdin=b"")
    assert f"--lenpen {chosen:g} is the best" in done.err


def test_a_folder_of_fairseq_preprocess_is_enough(model, tmp_path):
    ours, text = tmp_path / "ours", tmp_path / "text"
    alphadm(
        "prepare",
        "-s=de",
        "-t=en",
        "--tokenized",
        "--bpe=40",
        "--out",
        ours,
        "--train",
        model[0] / "text/test.tok",
    )
    text.mkdir()
    for path in ours.glob("text/*.bpe.*"):
        shutil.copy(path, text / path.name.replace(".bpe", ""))
    stock = binarise(text, tmp_path / "stock")
    checkpoint = untrained_model(stock, tmp_path / "model.pt", *LSTM)
    expected = hypotheses(decode(stock, checkpoint, "--gen-subset", "train", "--beam", "1"))
    pieces, words = ((ours / f"text/train.{x}.de").read_bytes() for x in ("bpe", "tok"))
    assert translate((stock, checkpoint), pieces, "--beam", "1") == expected
    told = error_line("translate", checkpoint, "--data", stock, stdin=words)
    assert f"copy the subword model to {stock / 'bpe.codes'}" in told
    shutil.copy(ours / "bpe.codes", stock)
    assert translate((stock, checkpoint), words, "--beam", "1") == expected


def test_ten_times_the_input_takes_no_more_memory(model):
    translator = Translator.load(*reversed(model), beam=1, batch_size=8)
    numbers = itertools.count()

    def peak(count):
        tracemalloc.start()
        sentences = (f"Name{next(numbers)}{'x' * 2000} sieht den Ball." for _ in range(count))
        copied = sum("name" in best.text for (best,) in translator.nbest(sentences, 1))
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert copied == count
        return peak

    assert peak(2560) < 1.2 * peak(256)


def test_python_callers_text_is_cleaned_as_a_files_is(model):
    translator = Translator.load(*reversed(model))
    clean, typed, blank = translator.translate(
        ["Zoë sieht den Ball.", "Zoe\u0308\tsieht den Ball.\n", " "]
    )
    assert (typed, blank) == (clean, "")
    with pytest.raises(RuntimeError, match="not one string"):
        translator.translate("Anna sieht den Ball.")


def test_wrong_files_are_refused_by_name(model, tmp_path):
    data, checkpoint = model
    assert "nothing.pt is not a file" in error_line("translate", "nothing.pt", "--data", data)
    (tmp_path / "cut.pt").write_bytes(checkpoint.read_bytes()[:1000])
    assert "not an intact" in error_line("translate", tmp_path / "cut.pt", "--data", data)
    torch.save({"model": tmp_path}, tmp_path / "object.pt")
    assert "could run code" in error_line("translate", tmp_path / "object.pt", "--data", data)
    assert "dict.de.txt does not exist" in error_line("translate", checkpoint, "--data", tmp_path)
    for path in data.glob("dict.*"):
        shutil.copy(path, tmp_path)
    for manifest, message in [('{"version": 3}', "format version 3"), ("[", "is damaged")]:
        (tmp_path / "manifest.json").write_text(manifest)
        assert message in error_line("translate", checkpoint, "--data", tmp_path)


@pytest.mark.parametrize(
    ("line", "parts"),
    [
        ("a . b .", ["a . b ."]),
        ("a . b ! &quot; c", ["a .", "b ! &quot; c"]),
        ("a b c d e f . g", ["a b c d", "e f .", "g"]),
    ],
)
def test_only_a_long_line_is_cut(line, parts):
    assert [" ".join(part) for part in cut(line.split(), limit=4)] == parts


@pytest.mark.parametrize(
    ("line", "tokenized"),
    [('He said: "It\'s me & you (really)."', False), ("a@@ b </s> @@ &amp; <pad>", True)],
)
def test_decoding_undoes_encoding(line, tokenized):
    tokenizer = Tokenizer(Processing("de", "en", tokenized=tokenized, bpe=1), "en")
    assert tokenizer.decode(join_subwords(tokenizer.encode(line), "subword_nmt")) == line


@pytest.mark.parametrize(
    ("lang", "line", "ours", "strict"),
    [
        ("en", "It’s", "It &apos;s", "It ’ s"),
        ("ru", "за\u0301мок", "за\u0301мок", "за \u0301 мок"),  # noqa: RUF001
        ("fa", "می\u200cروم", "می\u200cروم", "می \u200c روم"),
    ],
)
def test_spelling_splits_a_word_only_under_strict_moses(lang, line, ours, strict):
    for strict_moses, expected in ((False, ours), (True, strict)):
        processing = Processing("de", "en", strict_moses=strict_moses)
        assert Tokenizer(processing, lang).encode(line) == expected


def test_the_plugin_needs_no_text_library():
    hide = "import sys; sys.modules.update(sacremoses=None, subword_nmt=None)"
    assert run(sys.executable, "-c", f"{hide}; import alphadm_fairseq").returncode == 0
