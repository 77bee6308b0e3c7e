import gzip
import os
import threading

import pytest
from hypothesis import given
from hypothesis import strategies as st

from alphadm_fairseq.common.errors import UserError
from alphadm_fairseq.text.reader import MAX_LINE, Text, clean


@pytest.fixture
def read(tmp_path):
    def read(content, encoding=None):
        (tmp_path / "file.de").write_bytes(content)
        return list(Text(tmp_path / "file.de", encoding))

    return read


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (b"", []),
        (b"a", ["a"]),
        (b"a\n\nb\n\n", ["a", "", "b", ""]),
        (b"a\r\rb\r", ["a", "", "b"]),
        (b"a\rb\nc\n", ["a b", "c"]),
        (b"a\rb\n", ["a b"]),
        (b"a\r\r\nb\r\r\n", ["a", "b"]),
        (b"a\r\nb\nc\r\n", ["a", "b", "c"]),
        (b"\x1b[1;32ma\x1b[0m [0m\n", ["a [0m"]),
        (b"a\nb\n\x1a", ["a", "b", ""]),
        ("a\x85b\x0cc\x0bd\u2029e\x1cf\n".encode(), ["a b c d e f"]),
        ("\ufeffa\n\ufeffb\n".encode(), ["a", "b"]),
        ("می\u200cروم \ufffd\n".encode(), ["می\u200cروم \ufffd"]),
    ],
)
def test_lines(read, content, expected):
    assert read(content) == expected


@pytest.mark.parametrize(
    ("text", "encoding"),
    [("„weiß…“ Männer", "cp1252"), ("日本語", "shift_jis"), ("日本語", "iso2022_jp")],
)
def test_a_named_encoding_is_read(read, text, encoding):
    assert read(f"a\n{text}\n".encode(encoding), encoding) == ["a", text]


def test_utf16_without_a_mark_is_read_when_named(read):
    assert read("Männer\nb\n".encode("utf-16-be"), "utf-16-be") == ["Männer", "b"]


@pytest.mark.parametrize("saved", ["utf-8", "utf-8-sig", "utf-16", "utf-32"])
@pytest.mark.parametrize("named", ["cp1252", "utf-16-le"])
def test_an_encoding_named_for_the_other_file_does_not_garble_unicode(read, saved, named):
    assert read("Männer\n".encode(saved), named) == ["Männer"]


@pytest.mark.parametrize(
    ("content", "encoding", "message"),
    [
        (b"a\n" * 9000 + b"M\xe4nner\n", None, "file.de, line 9001: .*--encoding windows-1252"),
        (b"a\rb\rM\xe4nner\r", None, "line 3: .*--encoding"),
        ("ä\n".encode() + b"\xe4\n", "cp1252", "line 2: not utf-8; correct the line"),
        (b"a\n\x81\n", "cp1252", "line 2: not cp1252"),
        ("Männer\n".encode("utf-16-le"), None, "line 1: .*--encoding utf-16-le"),
        ("Männer\n".encode("utf-16-le"), "cp1252", "line 1: .*NUL"),
        ("Männer\n".encode("utf-16-le"), "utf-16", "no byte-order mark.*utf-16-le"),
        (b"a\rb\rc\rd\re\n", None, "line 1: both CR and LF"),
        ((b"a" * 999 + b"\r") * 2000 + b"c\nd\n", None, "line 2001: both CR and LF"),
        (b"a\n" + b"b" * (MAX_LINE + 1), None, "line 2: longer than 1,000,000"),
        (gzip.compress(b"a\n" * 99, mtime=0)[:-9], None, "file.de is damaged"),
        (b"PK\x03\x04\x14\x00\xe4rest", None, "not plain text; unpack an archive"),
        (("a\n" * 9000).encode("utf-16") + b"\x00\xdca\x00", None, "line 9001: not utf-16"),
        (b"\xfd7zXZ\x00 and no more", None, "file.de is damaged"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_refusals(read, content, encoding, message):
    with pytest.raises(UserError, match=message):
        read(content, encoding)


def test_a_line_at_the_limit_is_read(read):
    assert read(b"b" * MAX_LINE + b"\r\nc\r\n") == ["b" * MAX_LINE, "c"]


def test_a_pipe_can_be_read_twice(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    threading.Thread(target=(tmp_path / "pipe").write_bytes, args=[b"a\nb\n"]).start()
    text = Text(tmp_path / "pipe")
    assert list(text) == list(text) == ["a", "b"]


@given(st.text("ae \t\r\n\x0c\x1c\x85\xa0\xad\u0301\u2000\u200b\u200f\u2028\u3000\ufeff"))
def test_a_clean_line_is_one_line_for_every_later_tool(line):
    cleaned = clean(line)
    assert len(cleaned.splitlines()) <= 1
    assert cleaned.split() == (cleaned.split(" ") if cleaned else [])
    assert clean(cleaned) == cleaned
