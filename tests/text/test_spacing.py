import pytest

from alphadm_fairseq.text.spacing import detokenize, plain_words


@pytest.mark.parametrize(
    ("line", "text", "words"),
    [
        ("it &apos;s ( so ) .", "it's (so).", "it 's ( so ) ."),
        ("say &quot; l&apos; eau &quot; twice", 'say "l\'eau" twice', 'say " l\' eau " twice'),
        ("„ ja “ , “ yes ”", "„ja“, “yes”", "„ ja “ , “ yes ”"),
        ("at 10 :￭ 30 ␣!", "at 10:30 !", "at 10 : 30 !"),
        ("&amp;￭ amp ; &#65517;", "&amp; ￭", "& amp ; ￭"),
        ("a ￭ b ␣ </s>\u2060", "ab </s>", "a b </s>"),  # A model can write a mark by itself.
        ("", "", ""),
    ],
)
def test_a_tokenised_line_as_a_reader_sees_it(line, text, words):
    assert detokenize(line) == text
    assert plain_words(line) == words.split()
