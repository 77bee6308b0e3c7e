import pytest

from alphadm_fairseq.common.errors import UserError
from alphadm_fairseq.text.pairs import open_pairs


@pytest.fixture
def read(tmp_path):
    def read(**files):
        for suffix, text in files.items():
            (tmp_path / ("x" if suffix == "table" else f"x.{suffix}")).write_bytes(text.encode())
        name = next((f"x.{suffix}" for suffix in ("csv", "jsonl") if suffix in files), "x")
        pairs = open_pairs(tmp_path / name, "de", "en", None)
        assert len(pairs) == len(list(pairs))
        return [(pair.source, pair.target) for pair in pairs]

    return read


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"de": "a\nb\n\n \n", "en": "c\nd"}, [("a", "c"), ("b", "d")]),
        ({"de": "a\n\n", "en": "c\nd\n"}, [("a", "c"), ("", "d")]),
        ({"de": "a\rb\nc\n", "en": "d\ne\rf\n"}, [("a b", "d"), ("c", "e f")]),
        ({"table": "a\tb\r\n\r\nc\t\t\r\n\t\r\n"}, [("a", "b"), ("", ""), ("c", "")]),
        ({"table": "DE\tEN\na\tb\n"}, [("a", "b")]),
        ({"table": "target\tsource\nb\ta\n"}, [("a", "b")]),
        ({"table": "id\ten\tde\tnote\n1\tb\ta\t\n"}, [("a", "b")]),
        ({"table": "A title\t\n\nen\tde\nb\ta\n"}, [("a", "b")]),
        ({"table": "a\tb\nen\tde\n"}, [("a", "b"), ("en", "de")]),
        ({"table": '"a, b"\t"c ""d"""\ne\tf\n'}, [("a, b", 'c "d"'), ("e", "f")]),
        ({"table": '"de"\t"en"\n"a"\t"b"\n'}, [("a", "b")]),
        ({"table": '"a"\t"b"\nc\td\n'}, [('"a"', '"b"'), ("c", "d")]),
        ({"table": '"a\tb\nc"\t"d ""e"""\n'}, [('"a', "b"), ('c"', '"d ""e"""')]),
        ({"table": "de\ten\tnote\na\tb\nc\td\te\n"}, [("a", "b"), ("c", "d")]),
        ({"table": "a ||| b\tc\nd\te\n"}, [("a ||| b", "c"), ("d", "e")]),
        ({"table": "a ||| b\n ||| c\n"}, [("a", "b"), ("", "c")]),
        ({"csv": '"a,\r\nb", "c ""d"""\r\ne;f,g\r\n'}, [("a, b", 'c "d"'), ("e;f", "g")]),
        ({"csv": "a, b;c\nd;e\n"}, [("a, b", "c"), ("d", "e")]),
        ({"csv": "a, b\tc\n"}, [("a, b", "c")]),
        ({"csv": ",en,de\r0,b,a\r"}, [("a", "b")]),
        (
            {"jsonl": '{"tgt": "b\\nc", "src": "a"}\n\n{"de": null, "en": "d"}'},
            [("a", "b c"), ("", ""), ("", "d")],
        ),
    ],
)
def test_pairs(read, files, expected):
    assert read(**files) == expected


@pytest.mark.parametrize(
    "heading",
    [
        "German|English",
        "Deutsch|Englisch",
        "DE|EN",
        "de-DE|en-US",
        "deu_Latn|eng_Latn",
        "src|tgt",
        "Source text|Target text",
        "text_de|text_en",
        "Original|Translation",
        "German sentence|English translation",
        "Target (German)|Source (English)",
    ],
)
def test_a_heading_says_which_column_is_which(read, heading):
    source, target = heading.split("|")
    assert read(table=f"{source}\t{target}\na\tb\n") == [("a", "b")]
    assert read(table=f"{target}\t{source}\nb\ta\n") == [("a", "b")]


@pytest.mark.parametrize(
    "row",
    [
        "Deutsch|German",
        "ja|yes",
        "Hund|dog",
        "Quelle|source",
        "Deutsch ist schwer.|English is not hard.",
    ],
)
def test_a_first_pair_is_not_taken_for_a_heading(read, row):
    assert read(table=row.replace("|", "\t")) == [tuple(row.split("|"))]


@pytest.mark.parametrize(
    ("files", "warning"),
    [
        ({"de": "a\nb\nc\n", "en": "a\nc\n\n"}, "x.en is blank after line 2, but"),
        ({"table": '"a, b"\tc\n'}, "x has quotes around 1 of its 2 cells"),
        ({"table": "A title\nde\ten\na\tb\n"}, "x has its heading on line 2"),
    ],
)
def test_a_file_that_can_be_read_in_two_ways_gets_a_warning(read, caplog, files, warning):
    read(**files)
    (message,) = caplog.messages
    assert warning in message


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"de": "a\nb\nc\n", "en": "a\nb\n"}, r"x\.de has 3 lines, but .*x\.en has 2"),
        ({"de": "a\nb\n", "en": "a\n\n\n"}, r"x\.de has 2 lines, but .*x\.en has 1"),
        ({"de": "a\n", "en": "\n"}, r"x\.en is empty: it has 0 lines"),
        ({"de": "a\n"}, r"x\.en does not exist"),
        ({}, r"neither .*x\.de and .*x\.en"),
        ({"table": "a\tb\nc\td\te\n"}, "x, line 2: expected 2 columns.*found 3"),
        ({"table": "a,b\n"}, "x, line 1: .*found 1"),
        ({"table": "id\tde\ten\n1\ta\tb\tc\n"}, "x, line 2: expected 3 columns.*found 4"),
        ({"table": "de\ten\n"}, "0 pairs"),
        ({"table": "French\tEnglish\na\tb\n"}, "line 1: .*which columns are de and en"),
        ({"table": "de\ten-US\ten-GB\na\tb\tc\n"}, "line 1: .*which columns are de and en"),
        ({"table": "de\ten\na\n"}, "line 2: expected 2 columns.*found 1"),
        ({"csv": "a,b\nc, d,e\n"}, "line 2: expected 2 columns with commas.*found 3"),
        ({"csv": 'a,b\n"c,d\ne,f\n'}, "line 2: not CSV"),
        ({"jsonl": '{"de": "a", "en": "b"}\n{"de": "a"}'}, "line 2: expected one JSON object"),
        ({"jsonl": '{"de": "a", "en": ["b"]}'}, "line 1: expected one JSON object"),
        ({"jsonl": '{"de": "a", "en": "\\ud83d"}'}, "line 1: expected one JSON object"),
        ({"jsonl": "[\n"}, "line 1: expected one JSON object"),
    ],
)
def test_refusals(read, files, message):
    with pytest.raises(UserError, match=message):
        read(**files)
