"""Joined dictionaries, SentencePiece, both directions, and another folder's vocabulary."""

from collections import Counter

import pytest
from fairseq.data import Dictionary
from hypothesis import given
from hypothesis import strategies as st

from alphadm_fairseq.corpus import demo
from alphadm_fairseq.text.manifest import Processing
from alphadm_fairseq.text.pieces import join_subwords
from alphadm_fairseq.text.reader import clean
from alphadm_fairseq.text.subwords import SentencePiece
from alphadm_fairseq.text.tokenizer import Tokenizer

from ..commands import ALPHADM, SGD, TRANSFORMER
from ..corpora import alphadm, error_line, lines, write_lines
from ..in_process import draw, trainer_for


@pytest.fixture
def text(tmp_path):
    demo.write(tmp_path / "text", {"train": 200, "valid": 10, "test": 200})
    return tmp_path / "text"


def command(text, out, *flags, train="train"):
    sets = ["--train", text / train, "--valid", text / "valid"]
    return ["prepare", "-s=de", "-t=en", *sets, "--out", out, *flags]


def test_a_joined_vocabulary_shares_embeddings_and_edits_stay_in_the_target_language(
    text, tmp_path
):
    alphadm(*command(text, data := tmp_path / "data", "--joined-dictionary"))
    flags = ["--share-all-embeddings", "--max-edit-ratio", "1"]
    trainer = trainer_for(data, *ALPHADM, *SGD, *TRANSFORMER, *flags)
    sample, samples = draw(trainer, range(100))
    written = {trainer.task.tgt_dict[i] for i in samples.tokens[samples.tokens != sample["target"]]}
    german, english = (
        set((data / f"text/train.tok.{x}").read_text().split()) for x in ("de", "en")
    )
    assert len(written) > 30
    assert written <= english
    assert "sieht" in german - english
    assert "sieht" in trainer.task.tgt_dict


def test_both_directions_are_trained_on_and_one_is_kept_for_fine_tuning(text, tmp_path):
    data = tmp_path / "data"
    assert "give --joined-dictionary" in error_line(*command(text, data, "--both-directions"))
    alphadm(*command(text, data, "--both-directions", "--joined-dictionary"))
    task = trainer_for(data, *ALPHADM, *SGD, *TRANSFORMER).task
    task.load_dataset("forward")
    both, forward = (
        [(x["source"].tolist(), x["target"].tolist()) for x in task.dataset(split)]
        for split in ("train", "forward")
    )
    assert len(forward) > 150
    assert both == forward + [pair[::-1] for pair in forward]


@pytest.mark.parametrize("flags", ["--lowercase", "--bpe=60", "--subwords=sentencepiece"])
def test_new_text_is_binarised_as_the_old_folder_would(text, tmp_path, flags):
    old, new = tmp_path / "old", tmp_path / "new"
    alphadm(*command(text, old, flags, "--test", text / "test"))
    alphadm(*command(text, new, "--vocabulary-from", old, "--keep-overlap", train="test"))
    for lang in ("de", "en"):
        assert lines(new / f"dict.{lang}.txt") == lines(old / f"dict.{lang}.txt")
        ids = (
            path.read_bytes()
            for path in (new / f"train.de-en.{lang}.bin", old / f"test.de-en.{lang}.bin")
        )
        assert len(set(ids)) == 1
    told = error_line(*command(text, tmp_path / "other", "--vocabulary-from", old, "--bpe=7"))
    assert "--bpe differs from how" in told


def test_sentencepiece_takes_a_script_without_spaces(tmp_path):
    chinese = [f"我今天在学校里看见了{x}个很高兴的新朋友。" for x in "一二三四五六七八九十"]
    for split in ("train", "valid"):
        write_lines(tmp_path / f"{split}.de", chinese)
        write_lines(
            tmp_path / f"{split}.en",
            [f"Today I saw {i} happy new friends at the old school." for i in range(10)],
        )
    data, flags = tmp_path / "data", ["--keep-overlap", "--subwords", "sentencepiece"]
    assert "give --subwords sentencepiece" in error_line(*command(tmp_path, data, flags[0]))
    assert "give 60 or more" in error_line(*command(tmp_path, data, *flags, "--bpe=20"))
    alphadm(*command(tmp_path, data, *flags, "--bpe=80"))
    pieces, dictionary = lines(data / "text/train.bpe.de"), Dictionary.load(f"{data}/dict.de.txt")
    assert [join_subwords(line, "sentencepiece") for line in pieces] == chinese
    assert all(piece in dictionary for line in pieces for piece in line.split())


ODD = st.sampled_from([*"▁￭␣& ", "&amp;", "&#9601;", "<unk>", "</s>", "@@", "ﬁ", "Ａ", "ab"])  # noqa: RUF001


@given(st.lists(ODD | st.characters(min_codepoint=32, codec="utf-8"), min_size=1).map("".join))
def test_any_text_comes_back_from_sentencepiece(tmp_path_factory, line):
    tokenizer = Tokenizer(Processing("de", "en", bpe=1, subwords="sentencepiece"), "en")
    encoded, model = tokenizer.encode(clean(line)), tmp_path_factory.mktemp("pieces") / "model"
    model.write_bytes(SentencePiece.learn(Counter([*encoded.split()[::2], "abc"]), 500))
    pieces = SentencePiece(model).split(encoded)
    assert tokenizer.decode(join_subwords(" ".join(pieces), "sentencepiece")) == clean(line)
