"""The one reader of users' text: any usual way of saving a file gives the same lines.

A file is checked from end to end when it is opened, so a mistake is reported before any work is
done, and its lines are then streamed. docs/data.md lists the rules.
"""

import codecs
import io
import re
import shutil
import sys
import tempfile
import unicodedata
import weakref
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import BinaryIO

from xopen import xopen

from ..common.errors import UserError, writing
from ..common.progress import progress

MAX_LINE = 1_000_000  # characters
STDIN = Path("-")
COMPRESSED = (".gz", ".bz2", ".xz", ".zst")

_BOMS = {  # UTF-32's mark begins with UTF-16's, so it goes first.
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8",
}
# The zero-width joiner and non-joiner are spelling in some scripts, and stay.
_INVISIBLE = re.compile(
    "\x1b\\[[0-9;]*m|"  # a terminal's colour code
    "[\x01-\x08\x0e-\x1b\x7f"  # control characters that are not white space
    "\xad\u200b\u2060\ufeff"  # soft hyphen, zero-width space, word joiner, byte-order mark
    "\u061c\u200e\u200f\u202a-\u202e\u2066-\u2069]"  # marks of writing direction
)
_NOT_TEXT = (
    "has a NUL character, so it is not plain text; unpack an archive, export a workbook as CSV, "
    "or, for UTF-16 without a byte-order mark, give --encoding utf-16-le or utf-16-be"
)
_MIXED_ENDS = "both CR and LF seem to end lines in this file; save it with one kind of line end"


def clean(line: str) -> str:
    """`line` in NFC, without invisible characters, and with one space between its words."""
    return " ".join(unicodedata.normalize("NFC", _INVISIBLE.sub("", line)).split())


class Text:
    """A plain or compressed text file, or standard input for ``-``. Iterate for its clean lines.

    `encoding` is for a file that has no byte-order mark and is not UTF-8.
    """

    def __init__(self, path: Path, encoding: str | None = None) -> None:
        self.name = "standard input" if path == STDIN else str(path)
        self._path = self._rereadable(path)
        with self._bytes() as file:
            head = file.read(MAX_LINE)
        marked = next((name for mark, name in _BOMS.items() if head.startswith(mark)), None)
        self._encoding = marked or (encoding if encoding and not self._is_utf8() else "utf-8")
        start = head.decode(self._encoding, "ignore")
        self._newline = "\r" if "\r" in start and "\n" not in start else "\n"
        self.lines, self.filled = self._check()  # with and without the blank lines at the end

    def __iter__(self) -> Iterator[str]:
        return map(clean, self.uncleaned())

    def uncleaned(self) -> Iterator[str]:
        """The lines as they stand, with their tabs and line ends."""
        with self._bytes() as file:
            text = io.TextIOWrapper(file, self._encoding, newline=self._newline)
            yield from iter(lambda: text.readline(MAX_LINE + 2), "")

    def error(self, line: int, message: str) -> UserError:
        return UserError(f"{self.name}, line {line}: {message}")

    def require_text(self) -> None:
        if not self.filled:
            raise UserError(f"{self.name} is empty: it has 0 lines of text; check the file")

    def _rereadable(self, path: Path) -> Path:
        """`path`, or a copy of it if it is a pipe."""
        if path != STDIN and path.is_file():
            return path
        if path != STDIN and (path.is_dir() or not path.exists()):
            fault = "is a folder, not a file" if path.is_dir() else "does not exist"
            raise UserError(f"{path} {fault}; check the name")
        folder = tempfile.mkdtemp(prefix="alphadm-")
        weakref.finalize(self, shutil.rmtree, folder)
        copy = Path(folder, "copy")
        source = nullcontext(sys.stdin.buffer) if path == STDIN else path.open("rb")
        with writing(tempfile.gettempdir()), source as pipe, copy.open("wb") as file:
            shutil.copyfileobj(pipe, file)
        return copy

    @contextmanager
    def _bytes(self) -> Iterator[BinaryIO]:
        try:
            with xopen(self._path, "rb", threads=0) as file:
                yield file
        except (UnicodeError, PermissionError):
            raise
        except Exception as error:  # Each decompressor has its own.
            raise UserError(
                f"{self.name} is damaged ({error}); fetch or compress it again"
            ) from error

    def _is_utf8(self) -> bool:
        """One --encoding serves all of a command's files, and must not garble those in UTF-8."""
        with self._bytes() as file:
            line = next((line for line in file if not line.isascii()), None)
        return line is not None and line.decode(errors="ignore").encode() == line

    def _check(self) -> tuple[int, int]:
        """The number of lines, and that of the last one that is not blank."""
        number = filled = strays = first_stray = 0
        try:
            for number, line in enumerate(progress(self.uncleaned(), "reading", None, " lines"), 1):
                if "\0" in line:
                    raise self.error(number, _NOT_TEXT)
                if len(line) > MAX_LINE and len(line.rstrip("\r\n")) > MAX_LINE:
                    raise self.error(
                        number, f"longer than {MAX_LINE:,} characters; give one sentence a line"
                    )
                if self._newline == "\r" and "\n" in line:
                    raise self.error(number, _MIXED_ENDS)
                if inside := line.strip().count("\r"):
                    strays, first_stray = strays + inside, first_stray or number
                if clean(line):
                    filled = number
        except UnicodeDecodeError as error:  # It is about the block that follows line `number`.
            number += (
                error.object[: error.start].decode(error.encoding, "ignore").count(self._newline)
            )
            binary = "\0" in error.object.decode(error.encoding, "ignore")
            wrong = (
                f"not {self._encoding}; correct the line, or, if the whole file is in another "
                "encoding, name it, as in --encoding windows-1252"
            )
            raise self.error(number + 1, _NOT_TEXT if binary else wrong) from error
        except UnicodeError as error:  # UTF-16 or UTF-32 was named without its byte order.
            raise self.error(
                1, f"no byte-order mark; give --encoding {self._encoding}-le or -be"
            ) from error
        if strays > number:
            raise self.error(first_stray, _MIXED_ENDS)
        return number, filled
