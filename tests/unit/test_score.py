import json
import math
from collections import Counter

import pytest

from alphadm_fairseq.corpus import demo

from ..commands import run
from ..text import alphadm, as_written, refusal, write_lines


def multi_bleu(hypotheses, references):
    """Papineni et al.'s definition, which multi-bleu.perl follows."""

    def grams(line, n):
        words = line.split()
        return Counter(tuple(words[i : i + n]) for i in range(len(words) - n + 1))

    product = 1.0
    for n in range(1, 5):
        pairs = [(grams(h, n), grams(r, n)) for h, r in zip(hypotheses, references, strict=True)]
        product *= sum((h & r).total() for h, r in pairs) / sum(h.total() for h, _ in pairs)
    made, wanted = (len(" ".join(side).split()) for side in (hypotheses, references))
    return 100 * min(1, math.exp(1 - wanted / made)) * product**0.25


@pytest.fixture
def files(tmp_path):
    return lambda hypotheses, references: (
        write_lines(tmp_path / "hyp", hypotheses),
        write_lines(tmp_path / "ref", references),
    )


CORPUS = demo.generate({"a": 200, "b": 200})


@pytest.mark.parametrize(
    ("hypotheses", "references"),
    [
        ([pair.en for pair in CORPUS["a"][:-1]] + [""], [pair.en for pair in CORPUS["b"]]),
        (["a b c x d e"], ["a b c d e"]),  # no 4-gram matches, and no smoothing
        (["it &apos;s a b c d,e"], ["it &apos;s a b c d , e"]),
    ],
)
def test_tokenized_is_multi_bleu(files, hypotheses, references):
    record = json.loads(
        alphadm("score", *files(hypotheses, references), "--tokenized", "--json").out
    )
    assert record["score"] == pytest.approx(multi_bleu(hypotheses, references))
    assert "tok:none|smooth:none" in record["signature"]


def test_the_default_is_the_line_that_sacrebleu_prints(files):
    hyp, ref = files(*([as_written(pair)[1] for pair in pairs] for pairs in CORPUS.values()))
    expected = run("sacrebleu", ref, "--input", hyp, "--format", "text", "--width", "2").stdout
    assert alphadm("score", hyp, ref) == (0, expected, "")
    assert alphadm("score", "-", ref, stdin=hyp.read_text().encode("utf-16")).out == expected


def test_lowercase_ignores_case(files):
    done = alphadm("score", *files(["a big red dog."], ["A BIG red Dog."]), "--lowercase")
    assert "case:lc" in done.out
    assert "= 100.00" in done.out
    assert done.err == ""


@pytest.mark.parametrize(
    ("hypothesis", "reference", "flags", "warning"),
    [
        ("a dog .", "a dog.", [], "hypotheses look tokenised"),
        ("a dog .", "a dog.", ["--tokenized"], "references do not look tokenised"),
        ("a do@@ g .", "a dog .", ["--tokenized"], "--remove-bpe"),
        ("我是学生" * 5, "我是学生" * 5, [], "few spaces"),
        ("a dog.", "A dog.", [], "--lowercase"),
    ],
)
def test_files_that_were_processed_differently_get_a_warning(
    files, hypothesis, reference, flags, warning
):
    (message,) = alphadm("score", *files([hypothesis], [reference]), *flags).err.splitlines()
    assert warning in message


def test_unequal_files_are_refused(files):
    message = refusal("score", *files(["a"], ["a", "b"]))
    assert "hyp has 1 lines" in message
    assert "ref has 2" in message
