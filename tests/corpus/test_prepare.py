import bz2
import csv
import gzip
import io
import json
import lzma
import random
import subprocess
import tracemalloc
import unicodedata

import pytest
from fairseq.data import Dictionary, data_utils

from alphadm_fairseq.corpus import demo, splits
from alphadm_fairseq.text import reader
from alphadm_fairseq.text.spacing import plain_words

from ..commands import run
from ..corpora import Terminal, alphadm, contents, error_line, lines, write_lines, write_pairs

PAIRS = [
    ("Zwei Männer überqueren die Straße.", "Two men cross the street."),
    ("Die Männer sagen: „Café“ & mehr!", 'The men say: "café" & more!'),
    ("Dr. Müller ist's nicht.", "It isn't Dr. Müller."),
]


def command(train, out, *flags):
    return ["prepare", "-s", "de", "-t", "en", "--train", train, "--out", out, *flags]


def prepared(train, out, *flags):
    """Prepares `train` with itself as the valid set, so that nothing is held out."""
    alphadm(*command(train, out, "--valid", train, "--keep-overlap", "--min-count", "1", *flags))
    return out


def decoded(data, split, lang):
    """The binarised sentences, as fairseq reads them."""
    dictionary = Dictionary.load(str(data / f"dict.{lang}.txt"))
    dataset = data_utils.load_indexed_dataset(str(data / f"{split}.de-en.{lang}"), dictionary)
    return [dictionary.string(dataset[i]) for i in range(len(dataset))]


@pytest.fixture
def train(tmp_path):
    return write_pairs(tmp_path / "train", PAIRS)


def test_text_is_tokenised_and_the_original_is_kept(train, tmp_path):
    data = prepared(train, tmp_path / "data", "--lowercase")
    assert decoded(data, "train", "en") == [
        "two men cross the street .",
        "the men say : &quot; café &quot; &amp; more !",
        "it isn &apos;t dr. müller .",
    ]
    assert lines(data / "text/valid.tok.en") == decoded(data, "valid", "en")
    assert lines(data / "text/valid.de") == [de for de, _ in PAIRS]
    manifest = json.loads((data / "manifest.json").read_text())
    assert manifest["version"] == 2
    assert manifest["processing"]["lowercase"] is True
    assert manifest["splits"]["train"]["tokens"][1] == 22


def test_the_binaries_are_those_of_fairseq_preprocess(tiny_data, tmp_path):
    text = tiny_data.parent / "text"
    held = ["--valid", text / "valid", "--test", text / "test"]
    alphadm(*command(text / "train", tmp_path / "ours", *held, "--tokenized"))
    stock, ours = contents(tiny_data), contents(tmp_path / "ours")
    english = [name for name in stock if ".en." in name]  # Only that side has our threshold.
    assert len(english) == 7
    assert [ours[name] for name in english] == [stock[name] for name in english]


SAVED = {
    "bom": lambda text: text.encode("utf-8-sig"),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "no last newline": lambda text: text[:-1].encode(),
    "nfd": lambda text: unicodedata.normalize("NFD", text).encode(),
    "nbsp": lambda text: text.replace(" ", "\xa0").encode(),
    "tabs": lambda text: text.replace(" ", "\t").encode(),
    "soft hyphens": lambda text: text.replace("nn", "n\xadn").encode(),
    "direction marks": lambda text: text.replace(" ", "\u200e ").encode(),
    "line separator": lambda text: text.replace(" ", "\u2028").encode(),
    "trailing blank lines": lambda text: f"{text}\n \n\n".encode(),
    "utf-16-le": lambda text: f"\ufeff{text}".encode("utf-16-le"),
    "utf-16-be crlf": lambda text: f"\ufeff{text}".replace("\n", "\r\n").encode("utf-16-be"),
    "stray cr": lambda text: text.replace(" ", "\r", 1).encode(),
    "gzip": lambda text: gzip.compress(text.encode()),
    ".gz": lambda text: gzip.compress(text.encode()),
    ".bz2": lambda text: bz2.compress(text.encode()),
    ".txt": str.encode,
    ".txt.xz": lambda text: lzma.compress(text.encode()),
    "windows-1252": lambda text: text.encode("cp1252"),
}


@pytest.mark.parametrize("flags", [[], ["--tokenized", "--bpe", "10"]], ids=["words", "bpe"])
@pytest.mark.parametrize("form", SAVED)
def test_a_file_gives_the_same_folder_however_it_was_saved(train, tmp_path, form, flags):
    expected = contents(prepared(train, tmp_path / "clean", *flags))
    source = tmp_path / "train.de"
    source.write_bytes(SAVED[form](source.read_bytes().decode()))
    if form.startswith("."):
        source.rename(tmp_path / f"train.de{form}")
    encoding = ["--encoding", form] if form == "windows-1252" else []
    assert contents(prepared(train, tmp_path / "other", *flags, *encoding)) == expected


def as_csv(rows, delimiter):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows(rows)
    return text.getvalue().splitlines()


REVERSED = [(en, de) for de, en in PAIRS]
TABLES = {
    "plain.tsv": list(map("\t".join, PAIRS)),
    "names.tsv": ["English\tGerman", *map("\t".join, REVERSED)],
    "locales.tsv": ["en-US\tde-DE\tnote", *map("\t".join, REVERSED)],
    "bars.txt": list(map(" ||| ".join, PAIRS)),
    "commas.csv": as_csv([("tgt", "src"), *REVERSED], ","),
    "semicolons.csv": as_csv(PAIRS, ";"),
    "flat.jsonl": [json.dumps({"id": 1, "en": en, "de": de}) for de, en in PAIRS],
    "nested.jsonl": [json.dumps({"translation": {"de": de, "en": en}}) for de, en in PAIRS],
}


@pytest.mark.parametrize("name", TABLES)
def test_a_table_gives_the_same_folder_as_two_files(train, tmp_path, name):
    table = write_lines(tmp_path / name, TABLES[name])
    assert contents(prepared(table, tmp_path / "a")) == contents(prepared(train, tmp_path / "b"))


def test_one_language_s_file_is_not_taken_for_a_table(train, tmp_path):
    told = error_line(*command(tmp_path / "train.de", tmp_path / "data"))
    assert told.endswith(f"give the prefix of both, {train}")


def test_the_same_text_as_both_languages_is_refused(train, tmp_path):
    write_lines(tmp_path / "train.en", lines(tmp_path / "train.de"))
    assert "same text as de and as en" in error_line(*command(train, tmp_path / "data"))


@pytest.mark.parametrize("given", [["--valid"], ["--test"], ["--valid", "--test"]])
def test_no_source_of_a_given_set_is_trained_on(tmp_path, given):
    pairs = [(f"Satz {i}!", f"Sentence {i}.") for i in range(8)]
    train, data = write_pairs(tmp_path / "train", pairs), tmp_path / "data"
    scored = write_pairs(tmp_path / "scored", [("satz 3 !", "Another wording.")])
    flags = ["--lowercase", *(f"{flag}={scored}" for flag in given)]
    assert "1 with a source that the valid or test" in alphadm(*command(train, data, *flags)).out
    assert [json.loads(line)["line"] for line in lines(data / "dropped.jsonl")] == [4]
    assert "Satz 3!" not in lines(data / "text/train.de") + lines(data / "text/valid.de")


def test_only_training_pairs_are_dropped_and_each_is_reported(tmp_path):
    pairs = [("a b", "c"), ("", "c"), ("a b c d e", "c d e"), ("a b c", "d"), ("a b c d", "c d")]
    train, data = write_pairs(tmp_path / "train", pairs), tmp_path / "data"
    limits = ["--max-length", "4", "--max-ratio", "2", "--min-count", "1"]
    report = alphadm(*command(train, data, "--valid", train, "--keep-overlap", *limits)).out
    assert decoded(data, "train", "de") == ["a b", "a b c d"]
    assert decoded(data, "valid", "de") == ["a b", "", "a b c d <unk>", "a b c", "a b c d"]
    assert [json.loads(line) for line in lines(data / "dropped.jsonl")] == [
        {"line": 2, "reason": "blank", "source": "", "target": "c"},
        {"line": 3, "reason": "length", "source": "a b c d e", "target": "c d e"},
        {"line": 4, "reason": "ratio", "source": "a b c", "target": "d"},
    ]
    for told in ["dropped: 3", "1 with a blank", "1 with more than 4", "1 with a length ratio"]:
        assert told in report
    assert "Blank lines kept in valid.de" in report


def test_held_out_pairs_are_unseen_aligned_and_independent_of_order(tmp_path):
    pairs = [(f"satz {i}", f"sentence {i}") for i in range(600)] * 2
    held = []
    for name in ("a", "b"):
        random.Random(name).shuffle(pairs)
        data = tmp_path / name
        alphadm(*command(write_pairs(tmp_path / "train", pairs), data, "--tokenized"))
        sets = {}
        for split in ("train", "valid", "test"):
            de, en = (lines(data / f"text/{split}.{lang}") for lang in ("de", "en"))
            assert [x.split()[1] for x in de] == [x.split()[1] for x in en]
            sets[split] = sorted(de)
        assert [len(x) for x in sets.values()] == [960, 60, 60]
        assert len(set().union(*sets.values())) == 480 + 60 + 60
        assert len(lines(data / "dropped.jsonl")) == 120
        held.append(sets)
    assert held[0] == held[1]


@pytest.mark.parametrize("flags", [[], ["--tokenized"], ["--tokenized", "--bpe", "12"]])
def test_control_symbols_stay_text(tmp_path, flags):
    line = "a </s> <pad> <s> <unk> x</s> y</s> b@@ @@ c"
    data = prepared(
        write_pairs(tmp_path / "t", [(f"{line} d", line)] * 2), tmp_path / "data", *flags
    )
    text = decoded(data, "train", "en")[0]
    if "--bpe" in flags:
        text = data_utils.post_process(text, "subword_nmt")
    if "--tokenized" in flags:
        assert text.replace("\u2060", "") == line
    else:
        assert text.startswith("a &lt; ￭/￭ s ￭&gt; &lt;￭ pad ￭&gt;")


def test_subwords_are_those_of_subword_nmt(tiny_data, tmp_path):
    train = tiny_data.parent / "text/train"
    data = prepared(train, tmp_path / "data", "--tokenized", "--bpe", "60")
    de, en = (train.with_suffix(f".{lang}").read_text("utf-8") for lang in ("de", "en"))
    codes = run("subword-nmt", "learn-bpe", "-s", "60", input=de + en, stderr=subprocess.DEVNULL)
    assert (data / "bpe.codes").read_text("utf-8") == codes.stdout
    split = run(
        "subword-nmt", "apply-bpe", "-c", data / "bpe.codes", input=de, stderr=subprocess.DEVNULL
    )
    assert decoded(data, "train", "de") == split.stdout.splitlines()


def test_two_workers_write_what_one_does_and_show_progress(tmp_path):
    train = write_pairs(tmp_path / "train", demo.generate({"train": 1600})["train"])
    alphadm(*command(train, tmp_path / "one", "--workers", "1"))
    done = alphadm(*command(train, tmp_path / "two", "--workers", "2"), stderr=Terminal)
    assert contents(tmp_path / "one") == contents(tmp_path / "two")
    assert "tokenising train" in done.err


def test_memory_does_not_grow_with_the_lines(tmp_path, monkeypatch):
    monkeypatch.setattr(reader, "MAX_LINE", 1000)  # so that a little text fills what is bounded
    monkeypatch.setattr(splits, "_MOST", 20)

    def peak(size):
        pairs = [(f"{i % 80} {i // 80} " + "w" * 200, "w" * 200) for i in range(size)]
        train = write_pairs(tmp_path / "train", pairs)
        tracemalloc.start()
        alphadm(*command(train, tmp_path / str(size), "--tokenized", "--workers", "1"))
        try:
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    peak(100)  # fills the caches
    assert peak(5000) - peak(1000) < 20 * 4000  # bytes: less than any object for each line


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--max-length", "1"], "every training pair was dropped (length: 3)"),
        (["--valid", "train"], "(repeat: 3); give a --valid and --test with other sentences"),
        (["--min-count", "9"], "lower --min-count"),
        (["--max-ratio", "nan"], "--max-ratio"),
        (["--bpe", "0"], "--bpe"),
        (["--encoding", "base64"], "--encoding"),
        (["-t", "de"], "both de"),
        (["-t", "pt-BR"], "pt_BR"),
        (["--test", "nowhere"], "nowhere.de"),
    ],
)
def test_a_mistake_gets_one_line_and_leaves_nothing(train, tmp_path, monkeypatch, flags, message):
    monkeypatch.chdir(tmp_path)
    before = set(tmp_path.iterdir())
    assert message in error_line(*command(train, tmp_path / "data", *flags))
    assert set(tmp_path.iterdir()) == before


def test_the_current_folder_is_not_swapped_for_the_output(train, tmp_path, monkeypatch):
    (tmp_path / "empty").mkdir()
    monkeypatch.chdir(tmp_path / "empty")
    assert "is the current folder" in error_line(*command(train, "."))


@pytest.mark.parametrize("flags", [[], ["--tokenized"], ["--bpe", "3"]])
@pytest.mark.parametrize(
    "words",
    ["我 是 学生 。", "私 は 学校 に 行き ます 。", "ผม ชอบ กิน ข้าวผัด มาก"],
    ids=["zh", "ja", "th"],
)
def test_a_script_without_spaces_must_be_segmented(train, tmp_path, words, flags):
    write_lines(tmp_path / "train.en", [words.replace(" ", "")] * 3)  # The code says nothing.
    told = error_line(*command(train, tmp_path / "data", *flags))
    assert f"the en side of {train} has no spaces" in told
    write_lines(tmp_path / "train.en", [words] * 3)
    data = prepared(train, tmp_path / "data", *flags)
    assert plain_words(lines(data / "text/train.tok.en")[0]) == words.split()


def test_too_little_text_is_refused(tmp_path):
    train = write_pairs(tmp_path / "train", [("a", "b")] * 2)
    assert "--valid" in error_line(*command(train, tmp_path / "data"))
    flags = ["--valid", train, "--keep-overlap", "--bpe", "5"]
    assert "--bpe" in error_line(*command(train, tmp_path / "data", *flags))
