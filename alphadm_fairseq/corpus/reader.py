"""The one reader of users' text: any usual way of saving a file gives the same lines.

A file is checked from end to end when it is opened, so a mistake is reported before any work is
done, and its lines are then streamed. docs/data.md lists the rules.
"""

import codecs
import gzip
import io
import re
import shutil
import sys
import tempfile
import unicodedata
import weakref
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from .errors import InputError
from .progress import progress

MAX_LINE = 1_000_000  # characters
STDIN = Path("-")

_BOMS = {  # UTF-32's mark begins with UTF-16's, so it goes first.
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8",
}
_GZIP = b"\x1f\x8b"
_OTHER_ARCHIVES = re.compile(rb"PK\x03\x04|BZh[1-9]1AY&SY|\xfd7zXZ\x00|\x28\xb5\x2f\xfd")
# The zero-width joiner and non-joiner are spelling in some scripts, and stay.
_INVISIBLE = re.compile(
    "\x1b\\[[0-9;]*m|"  # a terminal's colour code
    "[\x01-\x08\x0e-\x1b\x7f"  # control characters that are not white space
    "\xad\u200b\u2060\ufeff"  # soft hyphen, zero-width space, word joiner, byte-order mark
    "\u061c\u200e\u200f\u202a-\u202e\u2066-\u2069]"  # marks of writing direction
)

# Bytes that cannot be decoded become a lone surrogate, which valid text never holds. So the
# fault is found in its line, and not in a buffer.
_UNDECODABLE = "\udfff"
_MARK = "alphadm-mark"
codecs.register_error(_MARK, lambda error: (_UNDECODABLE, error.end))


def clean(line: str) -> str:
    """`line` in NFC, without invisible characters, and with one space between its words."""
    return " ".join(unicodedata.normalize("NFC", _INVISIBLE.sub("", line)).split())


class Text:
    """A plain or gzipped text file, or standard input for ``-``. Iterate for its clean lines.

    `encoding` is for a file that has no byte-order mark and is not UTF-8.
    """

    def __init__(self, path: Path, encoding: str | None = None) -> None:
        self.name = "standard input" if path == STDIN else str(path)
        self._path = self._rereadable(path)
        self._encoding = self._find_encoding(encoding)
        self._newline = self._find_newline(self._encoding)
        self.lines, self.filled = self._survey()  # with and without the blank lines at the end

    def __iter__(self) -> Iterator[str]:
        return map(clean, self.uncleaned())

    def uncleaned(self) -> Iterator[str]:
        """The lines as they stand, with their tabs and line ends."""
        return self._split(self._encoding, self._newline)

    def error(self, line: int, message: str) -> InputError:
        return InputError(f"{self.name}, line {line}: {message}")

    def require_text(self) -> None:
        if not self.filled:
            raise InputError(f"{self.name} is empty: it has 0 lines of text; check the file")

    def _rereadable(self, path: Path) -> Path:
        """`path`, or a copy of it if it is a pipe."""
        if path != STDIN and path.is_file():
            return path
        if path != STDIN and (path.is_dir() or not path.exists()):
            fault = "is a folder, not a file" if path.is_dir() else "does not exist"
            raise InputError(f"{path} {fault}; check the name")
        copy = tempfile.NamedTemporaryFile(prefix="alphadm-")  # noqa: SIM115
        weakref.finalize(self, copy.close)
        if path == STDIN:
            shutil.copyfileobj(sys.stdin.buffer, copy)
        else:
            with path.open("rb") as pipe:
                shutil.copyfileobj(pipe, copy)
        copy.flush()
        return Path(copy.name)

    @contextmanager
    def _bytes(self) -> Iterator[IO[bytes]]:
        with self._path.open("rb") as file:
            if not file.peek(2).startswith(_GZIP):
                yield file
                return
            try:
                with gzip.open(file) as unzipped:
                    yield unzipped  # type: ignore[misc]
            except (EOFError, gzip.BadGzipFile, zlib.error) as error:
                raise InputError(
                    f"{self.name} is a damaged gzip file ({error}); fetch or compress it again"
                ) from error

    def _split(self, encoding: str, newline: str) -> Iterator[str]:
        with self._bytes() as file, io.TextIOWrapper(file, encoding, _MARK, newline) as text:
            for number, line in enumerate(iter(lambda: text.readline(MAX_LINE + 2), ""), 1):
                if len(line) > MAX_LINE and len(line.removesuffix("\n").rstrip("\r")) > MAX_LINE:
                    raise self.error(
                        number, f"longer than {MAX_LINE:,} characters; give one sentence a line"
                    )
                yield line

    def _find_newline(self, encoding: str) -> str:
        """CR ends lines only in a file that has no LF. In any other it is white space."""
        with self._bytes() as file, io.TextIOWrapper(file, encoding, _MARK, "") as text:
            head = text.read(MAX_LINE + 2)
        return "\r" if "\r" in head and "\n" not in head else "\n"

    def _find_encoding(self, given: str | None) -> str:
        with self._bytes() as file:
            head = file.read(4096)
        if _OTHER_ARCHIVES.match(head):
            raise InputError(f"{self.name} is not plain or gzipped text; unpack or export it")
        for mark, encoding in _BOMS.items():
            if head.startswith(mark):
                return encoding
        if b"\0" in head:
            if given in ("utf-16", "utf-32"):
                raise InputError(
                    f"{self.name} has no byte-order mark; give --encoding {given}-le or {given}-be"
                )
            return given or "utf-8"  # The survey refuses it, if that leaves the NUL in.

        valid = invalid = first_invalid = 0  # lines that are not ASCII
        for number, line in enumerate(self._split("utf-8", self._find_newline("utf-8")), 1):
            if _UNDECODABLE in line:
                invalid, first_invalid = invalid + 1, first_invalid or number
            else:
                valid += not line.isascii()
        if not invalid:
            # Seven-bit bytes can be another encoding, such as ISO-2022-JP, but not a wide one.
            narrow = given is not None and not given.startswith(("utf-16", "utf-32"))
            return given if given and narrow and not valid else "utf-8"
        if valid * 10 > invalid:  # Lines of another encoding are seldom UTF-8 by chance.
            raise self.error(
                first_invalid,
                "not UTF-8, though other lines are, so no --encoding fits the whole file; "
                f"mend or convert the lines that are not ({invalid:,} in all)",
            )
        if given is None:
            raise self.error(
                first_invalid,
                "not UTF-8; name the file's encoding, such as --encoding windows-1252",
            )
        return given

    def _survey(self) -> tuple[int, int]:
        """Check every line. Returns their number, and that of the last one that is not blank."""
        mixed = "both CR and LF seem to end lines in this file; save it with one kind of line end"
        number = filled = strays = first_stray = 0
        for number, line in enumerate(progress(self.uncleaned(), "checking", None, " lines"), 1):
            if "\0" in line:
                raise self.error(
                    number,
                    "has a NUL character, so it is damaged, not text, or UTF-16 without a "
                    "byte-order mark; for the last, give --encoding utf-16-le or utf-16-be",
                )
            if _UNDECODABLE in line:
                raise self.error(
                    number, f"not {self._encoding}; mend the line, or give the right --encoding"
                )
            if self._newline == "\r" and "\n" in line:
                raise self.error(number, mixed)
            if inside := line.strip().count("\r"):
                strays, first_stray = strays + inside, first_stray or number
            if clean(line):
                filled = number
        if strays > number:
            raise self.error(first_stray, mixed)
        return number, filled
