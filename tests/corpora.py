"""Runs `alphadm` in this process, and writes the corpora and models that the text tests share."""

import io
import random
import re
import sys
import tarfile
import tempfile
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import torch
from fairseq import options
from fairseq_cli import generate

from alphadm_fairseq import cli

from .commands import ALPHADM, ROOT, SGD, TASK, run
from .in_process import config, trainer_for

RECIPES = ROOT / "examples/iwslt14"
QUIET = "--num-workers 0 --log-format json".split()
SHORT_MODEL = """--encoder-embed-dim 48 --encoder-hidden-size 24 --decoder-embed-dim 48
    --decoder-hidden-size 48 --dropout 0""".split()
TEST_SETS = ["TED.dev2010", "TEDX.dev2012", "TED.tst2010", "TED.tst2011", "TED.tst2012"]
WORDS = {"hund": "dog", "sieht": "sees", "den": "the", "ball": "ball", "tür": "door", "und": "and"}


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


def error_line(*arguments, **options):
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
    paths = (p for p in folder.rglob("*") if p.is_file() and not p.name.startswith(".lock"))
    return {str(p.relative_to(folder)): p.read_bytes() for p in paths}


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


def word_for_word(size, seed):
    """Random words and names that occur once, which a model can translate only by attending."""
    rng = random.Random(seed)

    def word():
        name = "".join(rng.choices("bdfgklmaeiou", k=7))
        return name if rng.random() < 0.15 else rng.choice(list(WORDS))

    sentences = [[word() for _ in range(rng.randint(3, 7))] for _ in range(size)]
    return [(" ".join(x) + ".", " ".join(WORDS.get(w, w) for w in x) + ".") for x in sentences]


def trained_model(once):
    """The data folder and the checkpoint that the recipes make of an archive, far from here."""

    def build(folder):
        pack(write_release(folder / "de-en", word_for_word(2000, 1), word_for_word(40, 2)))
        run(RECIPES / "prepare.sh", "the data", "de-en.tgz", "--workers", "1", cwd=folder)
        short = "--optimizer adam --lr 0.02 --lr-floor 0.002 --batch-size 64 --max-epoch 7".split()
        short += SHORT_MODEL
        run(RECIPES / "train_alphadm.sh", "the data", "a run", *short, *QUIET, cwd=folder)

    folder = once("attending-model", build)
    return folder / "the data", folder / "a run/checkpoint_best.pt"


def untrained_model(data, path, *flags):
    """A checkpoint with random weights, so large that its output depends on its input."""
    trainer = trainer_for(data, *ALPHADM, *SGD, *flags, "--no-save-optimizer-state")
    with torch.no_grad():
        for parameter in trainer.model.parameters():
            parameter *= 10
    trainer.save_checkpoint(str(path), {})
    return path


def decode(data, checkpoint, *flags):
    """What fairseq-generate prints, run in this process."""
    with tempfile.TemporaryDirectory() as out:
        common = [data, *TASK, "--path", checkpoint, "--cpu", "--num-workers", "0", "--beam", "2"]
        words = [str(word) for word in (*common, "--results-path", out, *flags)]
        args = options.parse_args_and_arch(options.get_generation_parser(), words)
        settings = config(args)
        settings.scoring = {"_name": args.scoring}
        generate.main(settings)
        (path,) = Path(out).iterdir()
        return path.read_text("utf-8")


def field(output, kind):
    """The lines of one kind, such as T, in the order of the sentences."""
    rows = re.findall(rf"^{kind}-(\d+)\t(.*)$", output, re.MULTILINE)
    return [text for _, text in sorted(rows, key=lambda row: int(row[0]))]


def bleu(output):
    return float(re.search(r"beam=\d+: BLEU4? = ([\d.]+)", output)[1])
