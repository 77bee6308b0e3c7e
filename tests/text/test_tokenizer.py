"""Text comes back from `translate` as it was written for `prepare`."""

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from alphadm_fairseq.plugin.task import RamlAugmentedTranslationTask
from alphadm_fairseq.text.manifest import Processing
from alphadm_fairseq.text.reader import clean
from alphadm_fairseq.text.tokenizer import tokenizers

from ..commands import LSTM
from ..corpora import alphadm, lines, untrained_model, write_lines

WRITTEN = [
    "Wie geht's dir?",
    "Türkiye'nin",
    "сім’я",
    "Má číslo 7.",
    "She said “go home” twice.",
    "https://example.org/a",
    "10:30",
    "मैं स्कूल जाता हूँ।",
    "나는 학교에 간다.",
    "« Qu'est-ce ? » a@@ b </s> &amp; ￭",
]
PIECES = [*"aBé7나क\u093f\u200d'’\"“”.,:-@&;()<|￭␣▁ ", " ", "...", "@@ ", "&amp;", "<unk>", "Dr."]


@pytest.fixture
def prepare(tmp_path):
    def prepare(texts, source, target, *flags):
        write_lines(tmp_path / f"x.{source}", [*texts, "one"])
        write_lines(tmp_path / f"x.{target}", [*texts, "two"])
        sets = ["--train", tmp_path / "x", "--valid", tmp_path / "x", "--keep-overlap"]
        flags = ["-s", source, "-t", target, "--min-count=1", *flags]
        alphadm("prepare", *sets, *flags, "--out", tmp_path / "data")
        return tmp_path / "data"

    return prepare


@pytest.fixture
def copy(monkeypatch):
    """Translates with a search that gives each source's own tokens, as a perfect copier would."""

    def search(task, generator, models, batch):
        sources = [x[x != task.src_dict.pad()] for x in batch["net_input"]["src_tokens"]]
        texts = map(task.src_dict.string, sources)
        return [
            [{"tokens": task.tgt_dict.encode_line(x, add_if_not_exist=False), "score": 0}]
            for x in texts
        ]

    def copy(data, texts):
        model = untrained_model(data, data.with_name("model.pt"), *LSTM)
        monkeypatch.setattr(RamlAugmentedTranslationTask, "inference_step", search)
        stdin = "\n".join(texts).encode()
        return alphadm("translate", model, "--data", data, stdin=stdin).out.splitlines()

    return copy


@pytest.mark.parametrize("flags", [[], ["--bpe", "5"]], ids=["words", "bpe"])
@pytest.mark.parametrize("lang", ["de", "kor"])
def test_translate_writes_what_prepare_read(prepare, copy, lang, flags):
    assert copy(prepare(WRITTEN, f"{lang}_in", f"{lang}_out", *flags), WRITTEN) == WRITTEN


def test_unseen_spacing_and_apostrophes_are_not_unknown_words(prepare, copy):
    data = prepare(["It's here!"], "en_in", "en_out")
    assert copy(data, ["It’s here !"]) == ["It's here!"]


@pytest.mark.parametrize(
    ("lang", "line", "tokens"),
    [
        ("eng", "It isn't.", "It isn &apos;t ."),
        ("deu", "Am 3. Mai", "Am 3. Mai"),
        ("fra_Latn", "l'eau", "l&apos; eau"),
        ("kor", "나는 학교에 간다.", "나는 학교에 간다 ."),
        ("src", "나는 학교에 간다.", "나는 학교에 간다 ."),
    ],
)
def test_any_code_of_a_language_gives_its_words(prepare, lang, line, tokens):
    assert lines(prepare([line], lang, "tgt") / f"text/train.tok.{lang}")[0] == tokens


@settings(max_examples=500)
@given(
    st.lists(st.sampled_from(PIECES) | st.characters(min_codepoint=1, exclude_categories=["Cs"])),
    st.sampled_from(["en", "fr", "de", "ko", "xx"]),  # Moses has other rules for each.
)
@example(["DOTDOTMULTI DOT..", " a.'"], "en")
def test_decoding_undoes_encoding_for_any_text(pieces, lang):
    line = clean("".join(pieces))
    tokenizer, _ = tokenizers(Processing(lang, "tgt", spacing_marks=True, bpe=1))
    encoded = tokenizer.encode(line)
    assert tokenizer.decode(encoded) == line
    assert "@@" not in encoded
    assert "<" not in encoded
