import shutil
import subprocess
import sys

import pytest
import sacrebleu
import torch

from alphadm_fairseq.inference.translator import cut
from alphadm_fairseq.text.manifest import Processing
from alphadm_fairseq.text.pieces import join_subwords
from alphadm_fairseq.text.tokenizer import Tokenizer

from ..commands import LSTM, hypotheses, run
from ..corpora import alphadm, decode, error_line, field, lines, trained_model, untrained_model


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
    assert "translates en-de, but" in error_line("translate", back, "--data", other)


def test_wrong_files_are_refused_by_name(model, tmp_path):
    data, checkpoint = model
    assert "nothing.pt is not a file" in error_line("translate", "nothing.pt", "--data", data)
    (tmp_path / "cut.pt").write_bytes(checkpoint.read_bytes()[:1000])
    assert "cannot load" in error_line("translate", tmp_path / "cut.pt", "--data", data)
    torch.save({"model": tmp_path}, tmp_path / "object.pt")
    assert "other than weights" in error_line("translate", tmp_path / "object.pt", "--data", data)
    assert "manifest.json does not exist" in error_line("translate", checkpoint, "--data", tmp_path)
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
