"""The IWSLT'14 German-English release, prepared as by Ranzato et al. (2016) and the paper."""

import gzip
import re
import shutil
import tarfile
import tempfile
import zlib
from collections.abc import Callable
from pathlib import Path, PurePosixPath

from ..common.errors import UserError, writing
from ..text.manifest import Manifest, Processing
from ..text.pairs import Pair
from ..text.reader import Text
from .download import download, require_checksum
from .output import check_destination
from .prepare import prepare
from .splits import every_nth

URL = "https://dl.fbaipublicfiles.com/fairseq/data/iwslt14/de-en.tgz"
SHA256 = "2c0e4d19e99384ffc7a395d6639297f98fd86a424b02a2ac1f52cd1ff85cf275"

PAPER_PAIRS = {"train": 153_326, "valid": 6_969, "test": 6_750}
PAPER_VOCABULARY = (32_007, 22_820)
PAPER_TEST_TOKENS = 131_141  # English

_LANGUAGES = ("de", "en")
_VALID_STEP = 23
_TRAIN = "train.tags.de-en.{}"
_TESTS = [
    f"IWSLT14.{name}.de-en.{{}}.xml"
    for name in ("TED.dev2010", "TEDX.dev2012", "TED.tst2010", "TED.tst2011", "TED.tst2012")
]
_FILES = [name.format(lang) for name in (_TRAIN, *_TESTS) for lang in _LANGUAGES]

_NOT_TEXT = re.compile("<(url|talkid|keywords)>")
_AROUND_TEXT = re.compile("</?(title|description)>")
_SEGMENT = re.compile(r'<seg id="\d+">(.*)</seg>')


def prepare_iwslt14(
    release: Path | None,
    out: Path,
    *,
    bpe: int | None = None,
    joined_dictionary: bool = False,
    url: str = URL,
    sha256: str | None = None,
    overwrite: bool = False,
    workers: int = 1,
) -> Manifest:
    """`release` is the archive or its folder. None downloads it, and checks its checksum."""
    check_destination(out, overwrite)
    with writing(tempfile.gettempdir()), tempfile.TemporaryDirectory(prefix="alphadm-") as scratch:
        folder = _locate(release, url, sha256, Path(scratch))
        train = _read(folder, _TRAIN, _training_text)
        test = [pair for name in _TESTS for pair in _read(folder, name, _test_text)]
    if len(train) < _VALID_STEP:
        raise UserError(f"the release has only {len(train)} training lines; fetch it again")
    processing = Processing(
        *_LANGUAGES,
        strict_moses=True,
        lowercase=True,
        bpe=bpe,
        joined_dictionary=joined_dictionary,
        max_length=50,
        max_ratio=1.5,
        min_count=1 if bpe else 3,
        keep_overlap=True,
    )
    return prepare(
        {"train": train, "test": test},
        every_nth(_VALID_STEP, "valid"),
        processing,
        out,
        overwrite=overwrite,
        workers=workers,
    )


def _locate(release: Path | None, url: str, sha256: str | None, scratch: Path) -> Path:
    """A folder with the release's files."""
    name = url if release is None else str(release)
    if release is None:
        release, sha256 = scratch / "archive", sha256 or SHA256
        download(url, release)
    if release.is_dir():
        if sha256:
            raise UserError(f"--sha256 checks an archive, but {release} is a folder; leave it out")
        folder = release / "de-en" if (release / "de-en").is_dir() else release
    elif release.is_file():
        if sha256:
            require_checksum(release, sha256, name)
        folder = _unpack(release, name, scratch)
    else:
        raise UserError(f"{release} does not exist; check the name, or give none to download")
    missing = [file for file in _FILES if not (folder / file).is_file()]
    if missing:
        raise UserError(
            f"{name} lacks {len(missing)} of the release's {len(_FILES)} files, such as "
            f"{missing[0]}; give the IWSLT'14 archive de-en.tgz, or the folder that it unpacks to"
        )
    return folder


def _unpack(archive: Path, name: str, scratch: Path) -> Path:
    """Copy out the regular files that we need. No path or link in the archive is followed."""
    folder = scratch / "de-en"
    folder.mkdir()
    try:
        with tarfile.open(archive) as tar:
            for member in tar:
                file = PurePosixPath(member.name).name
                if file not in _FILES or not member.isfile():
                    continue
                if (folder / file).exists():
                    raise UserError(f"{name} has {file} twice; unpack it and give the folder")
                content = tar.extractfile(member)
                assert content is not None
                with (folder / file).open("wb") as copy:
                    shutil.copyfileobj(content, copy)
            # tar stops short of gzip's checksum, which is at the very end.
            while tar.fileobj is not None and tar.fileobj.read(1 << 16):
                pass
    except (tarfile.TarError, EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise UserError(f"{name} is damaged or is not a tar archive; fetch it again") from error
    return folder


def _training_text(line: str) -> str | None:
    return None if _NOT_TEXT.search(line) else _AROUND_TEXT.sub("", line).strip()


def _test_text(line: str) -> str | None:
    """The files are not well-formed XML, and the paper's data leaves their entities as they are."""
    segment = _SEGMENT.fullmatch(line)
    if segment is None and "<seg" in line:
        raise ValueError('expected <seg id="N"> text </seg> on one line')
    return segment[1].strip().replace("’", "'") if segment else None


def _read(folder: Path, name: str, extract: Callable[[str], str | None]) -> list[Pair]:
    files = [name.format(lang) for lang in _LANGUAGES]
    sources, targets = (_extracted(Text(folder / file), extract) for file in files)
    if len(sources) != len(targets) or not sources:
        raise UserError(
            f"{files[0]} has {len(sources):,} sentences, and {files[1]} has {len(targets):,}; "
            "the release is damaged, so fetch it again"
        )
    return [Pair(*source, target) for source, (_, target) in zip(sources, targets, strict=True)]


def _extracted(text: Text, extract: Callable[[str], str | None]) -> list[tuple[int, str]]:
    found = []
    for number, line in zip(range(1, text.filled + 1), text, strict=False):
        try:
            if (sentence := extract(line)) is not None:
                found.append((number, sentence))
        except ValueError as error:
            raise text.error(number, f"{error}; fetch the release again") from error
    return found
