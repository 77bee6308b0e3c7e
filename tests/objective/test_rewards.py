import functools
from dataclasses import dataclass, replace

import pytest
import sacrebleu
from hypothesis import given
from hypothesis import strategies as st

from alphadm_fairseq.objective import rewards
from alphadm_fairseq.text.pieces import detect_subwords, readable

from ..toy import UNK, padded, vocabulary

WORDS = vocabulary(4)
sentences = st.lists(st.integers(4, 7), max_size=9)


def score(name, sample, reference, words=WORDS, subwords="none"):
    words = replace(words, read=functools.partial(readable, scheme=subwords))
    scorer = rewards.Scorer(name, None, words, words)
    return scorer(padded([[4]]), padded([sample], extra=2), padded([reference]))


@given(sentences, sentences)
def test_edit_is_the_levenshtein_distance(a, b):
    @functools.cache
    def distance(i, j):
        if i == 0 or j == 0:
            return i + j
        same = a[i - 1] == b[j - 1]
        return 1 + min(distance(i - 1, j), distance(i, j - 1), distance(i - 1, j - 1) - same)

    assert score("edit", a, b) == -distance(len(a), len(b))


def test_hamming_counts_positions_and_missing_words():
    assert score("hamming", [4, 5, 6], [4, 6, 6]) == -1
    assert score("hamming", [5, 6], [4, 5, 6]) == -3


@given(sentences, sentences)
def test_bleu_is_sacrebleus_sentence_bleu(a, b):
    sample, reference = (" ".join(WORDS.symbols[i] for i in ids) for ids in (a, b))
    expected = sacrebleu.sentence_bleu(sample, [reference], tokenize="none").score / 100
    assert score("bleu", a, b).item() == pytest.approx(expected)


@pytest.mark.parametrize(
    ("scheme", "symbols"),
    [
        ("subword_nmt", ["the", "cat", "c@@", "at", "sat"]),
        ("sentencepiece", ["▁the", "▁cat", "▁c", "at", "▁sat"]),
    ],
)
def test_bleu_is_on_words_and_not_pieces(scheme, symbols):
    words = vocabulary(symbols)
    assert detect_subwords(words.symbols) == scheme
    assert score("bleu", [4, 6, 7, 8], [4, 5, 8], words, scheme).item() == pytest.approx(1)
    expected = sacrebleu.sentence_bleu("the csat", ["the cat"], tokenize="none").score / 100
    if scheme == "subword_nmt":  # The shared piece earns nothing.
        assert score("bleu", [4, 6, 8], [4, 6, 7], words, scheme).item() == pytest.approx(expected)


def test_a_reward_sees_the_text_that_a_reader_would(monkeypatch):
    seen = []
    monkeypatch.setitem(rewards.REWARDS, "spy", lambda *pair: seen.extend(pair) or 0)
    words = vocabulary(["it", "&apos;s", "1@@", "0", ":￭", "30", "."])
    score("spy", range(4, 11), [4, UNK], words, "subword_nmt")
    sample, reference = seen
    assert sample.tokens == words.symbols[4:]
    assert sample.words == ["it", "'s", "10", ":", "30", "."]
    assert (sample.text, reference.text) == ("it's 10:30.", "it <<unk>>")


def test_a_stray_mark_does_not_make_words_into_pieces():
    assert detect_subwords([*vocabulary(200).symbols, "@@", "a@@", "▁"]) == "none"


@pytest.mark.parametrize("name", ["bleu", "chrf"])
def test_writing_unk_earns_nothing(name):
    assert score(name, [UNK] * 4, [UNK] * 4) == 0


@given(sentences, sentences)
def test_chrf_is_sacrebleus(a, b):
    sample, reference = (" ".join(WORDS.symbols[i] for i in ids) for ids in (a, b))
    expected = sacrebleu.sentence_chrf(sample, [reference]).score / 100
    assert score("chrf", a, b).item() == pytest.approx(expected)


def test_a_batch_reward_is_called_once_with_plain_text_and_its_own_flags(monkeypatch):
    calls = []

    @dataclass
    class Spy(rewards.Reward):
        scale: float = 1.0

        def __call__(self, *texts):
            calls.append(texts)
            return [self.scale * len(text) for text in texts[1]]

    monkeypatch.setitem(rewards.REWARDS, "spy", Spy)
    read = functools.partial(readable, scheme="subword_nmt")
    source = replace(vocabulary(["geht", "&apos;s", "gu@@", "t"]), read=read)
    scorer = rewards.Scorer("spy", '{"scale": "0.5"}', source, WORDS)
    values = scorer(padded([[4, 5], [6, 7]]), padded([[4], [5, 6], [7], []]), padded([[4], [5]]))
    assert values.tolist() == [1, 2.5, 1, 0]
    sources, references = ["geht's", "geht's", "gut", "gut"], ["w0", "w0", "w1", "w1"]
    assert calls == [(sources, ["w0", "w1 w2", "w3", ""], references)]
    with pytest.raises(RuntimeError, match=r"--reward-scale of --reward spy: .* valid number"):
        rewards.Scorer("spy", '{"scale": "much"}', source, WORDS)


def test_a_reward_that_is_not_finite_is_refused_by_name(monkeypatch):
    monkeypatch.setitem(rewards.REWARDS, "broken", lambda sample, reference: float("nan"))
    with pytest.raises(RuntimeError, match="--reward broken"):
        score("broken", [4], [4])


def test_a_name_cannot_be_registered_twice():
    with pytest.raises(ValueError, match="already registered"):
        rewards.register_reward("bleu")(rewards.edit)
