"""Runs `alphadm` in this process, and writes the corpora and models that the text tests share."""

import io
import sys
import tarfile
from contextlib import redirect_stderr, redirect_stdout
from typing import NamedTuple
from unittest import mock

from alphadm_fairseq import cli
from alphadm_fairseq.corpus import demo

from .commands import ALPHADM, train

TEST_SETS = ["TED.dev2010", "TEDX.dev2012", "TED.tst2010", "TED.tst2011", "TED.tst2012"]
SMALL_LSTM = """--arch lstm_alphadm_iwslt14 --encoder-embed-dim 48 --encoder-hidden-size 24
    --decoder-embed-dim 48 --decoder-hidden-size 48""".split()


class Done(NamedTuple):
    code: int
    out: str
    err: str


class Terminal(io.StringIO):
    def isatty(self):
        return True


def attempt(*arguments, stdin=b"", stderr=io.StringIO):
    out, err = io.TextIOWrapper(io.BytesIO(), "utf-8"), stderr()
    source = io.TextIOWrapper(io.BytesIO(stdin))
    with redirect_stdout(out), redirect_stderr(err), mock.patch.object(sys, "stdin", source):
        try:
            code = cli.main([str(argument) for argument in arguments])
        except SystemExit as stop:
            code = stop.code
    out.flush()
    return Done(code, out.buffer.getvalue().decode(), err.getvalue())


def alphadm(*arguments, **options):
    done = attempt(*arguments, **options)
    assert done.code == 0, done.err
    return done


def refusal(*arguments, **options):
    """The one line that a command fails with."""
    done = attempt(*arguments, **options)
    assert done.code != 0
    assert done.out == ""
    (message,) = done.err.splitlines()
    return message


def lines(path):
    return path.read_bytes().decode().split("\n")[:-1]


def write_lines(path, texts):
    path.write_bytes("".join(f"{text}\n" for text in texts).encode())
    return path


def write_pairs(prefix, pairs):
    for lang, side in zip(("de", "en"), zip(*pairs, strict=True), strict=True):
        write_lines(prefix.with_name(f"{prefix.name}.{lang}"), side)
    return prefix


def contents(folder):
    return {str(p.relative_to(folder)): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


def as_written(pair):
    """A pair of the demo corpus as a person would type it."""
    return [text.replace(" ,", ",").replace(" .", ".").capitalize() for text in pair]


def write_release(folder, pairs, tests):
    """A folder in the format of the IWSLT'14 release: one talk, and `tests` in five parts."""
    folder.mkdir(parents=True)
    size = len(tests) // len(TEST_SETS)
    for side, lang in enumerate(("de", "en")):
        head = [
            "<url>http://example.org/talk</url>",
            "<keywords>talks, tests</keywords>",
            "<talkid>1</talkid>",
            f"<title>{('Ein Titel', 'A Title')[side]}</title>",
            f"<description>{('Worum es geht.', 'What it is about.')[side]}</description>",
        ]
        write_lines(folder / f"train.tags.de-en.{lang}", head + [pair[side] for pair in pairs])
        for part, name in enumerate(TEST_SETS):
            chosen = enumerate(tests[part * size : (part + 1) * size], 1)
            segments = [f'<seg id="{number}"> {pair[side]} </seg>' for number, pair in chosen]
            xml = ["<mteval>", '<doc docid="1">', *head, *segments, "</doc>", "</mteval>"]
            write_lines(folder / f"IWSLT14.{name}.de-en.{lang}.xml", xml)
    return folder


def pack(folder):
    archive = folder.with_suffix(".tgz")
    with tarfile.open(archive, "w:gz") as tar:
        tar.add(folder, folder.name)
    return archive


def trained_model(once):
    """A data folder made from raw demo text, and a checkpoint that has learnt to attend."""

    def build(folder):
        corpus = demo.generate({"train": 3000, "valid": 20, "test": 100})
        splits = [
            f"--{split}={write_pairs(folder / split, map(as_written, pairs))}"
            for split, pairs in corpus.items()
        ]
        alphadm("prepare", "-s=de", "-t=en", *splits, "--lowercase", "--out", folder / "data")
        flags = """--alpha 0 --max-edit-ratio 0 --dropout 0 --optimizer sgd --lr 1 --sentence-avg
            --clip-norm 5 --batch-size 32 --max-epoch 7 --no-epoch-checkpoints""".split()
        train(folder / "data", folder, *ALPHADM, *SMALL_LSTM, *flags)

    folder = once("attending-model", build)
    return folder / "data", folder / "checkpoint_best.pt"
