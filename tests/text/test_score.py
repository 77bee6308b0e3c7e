import json
import math
from collections import Counter

import pytest
from sacrebleu.tokenizers import tokenizer_ja_mecab

from alphadm_fairseq.corpus import demo
from alphadm_fairseq.text.score import metrics_for

from ..commands import run
from ..corpora import alphadm, as_written, error_line, write_lines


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


def by_sacrebleu(hyp, ref, *flags):
    output = run("sacrebleu", ref, "-i", hyp, *"-m bleu chrf -f text -w 2".split(), *flags).stdout
    return "".join(line.lstrip() for line in output.splitlines(keepends=True))


def test_the_default_is_the_lines_that_sacrebleu_prints(files):
    hyp, ref = files(*([as_written(pair)[1] for pair in pairs] for pairs in CORPUS.values()))
    expected = by_sacrebleu(hyp, ref)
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
        ("a dog.", "a dog .", [], "references look tokenised"),
        ("a dog .", "a dog.", ["--tokenized"], "references do not look tokenised"),
        ("a dog.", "A dog.", [], "--lowercase"),
    ],
)
def test_files_that_were_processed_differently_get_a_warning(
    files, hypothesis, reference, flags, warning
):
    (message,) = alphadm("score", *files([hypothesis], [reference]), *flags).err.splitlines()
    assert warning in message


@pytest.mark.parametrize(
    ("hypothesis", "reference", "flags"),
    [
        ("a big red do@@ g .", "a big red dog .", ["--tokenized"]),
        ("a big red dog .", "a b@@ ig red dog .", ["--tokenized"]),
        ("▁a ▁big ▁red ▁do g .", "a big red dog.", []),
        ("a do@@ g " + " ".join(map(str, range(99))), "a dog " + " ".join(map(str, range(99))), []),
        ("at 10 :￭ 30 now ␣.", "at 10 : 30 now .", ["--tokenized"]),
        ("it &apos;s at 10 :￭ 30 now .", "it's at 10:30 now.", []),
    ],
    ids=["bpe", "in references", "sentencepiece", "one split word", "marks", "tokenised"],
)
def test_subwords_marks_and_escapes_are_not_scored(files, hypothesis, reference, flags):
    assert "= 100.00" in alphadm("score", *files([hypothesis], [reference]), *flags).out


def test_the_metric_of_reports_does_not_count_marks():
    result = metrics_for([], tokenized=True)["BLEU"].corpus_score(["a :￭ b c"], [["a ␣: b c"]])
    assert result.score == pytest.approx(100)


CHINESE = ["我今天在学校学习中文。"], ["我今天在学校学习英文。"]
JAPANESE = ["私は今日学校に行きます。"], ["私は明日学校に行きます。"]
THAI = ["ผมชอบกินข้าวผัดมาก"], ["ฉันชอบกินข้าวผัดมาก"]


@pytest.mark.parametrize(
    ("texts", "ours", "theirs"),
    [(CHINESE, [], ["-l", "en-zh"]), (THAI, ["--tokenizer", "char"], ["-tok", "char"])],
)
def test_a_script_without_spaces_gets_sacrebleu_s_figure(files, texts, ours, theirs):
    hyp, ref = files(*texts)
    expected = by_sacrebleu(hyp, ref, *theirs)
    assert alphadm("score", hyp, ref, *ours) == (0, expected, "")


@pytest.mark.parametrize(
    ("texts", "flags", "message"),
    [
        (JAPANESE, [], "pip install 'sacrebleu[ja]'"),
        (THAI, [], "give --tokenizer char"),
        (CHINESE, ["--tokenized"], "ref has no spaces between its words"),
        ((CHINESE[0], ["我 今天 在 学校"]), ["--tokenized"], "hyp has no spaces between its words"),
    ],
)
def test_words_that_cannot_be_found_are_not_scored(files, monkeypatch, texts, flags, message):
    monkeypatch.setattr(tokenizer_ja_mecab, "MeCab", None)
    assert message in error_line("score", *files(*texts), *flags)


def test_unequal_files_are_refused(files):
    message = error_line("score", *files(["a"], ["a", "b"]))
    assert "hyp has 1 lines" in message
    assert "ref has 2" in message
