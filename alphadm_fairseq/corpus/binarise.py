"""``.bin``/``.idx`` files, byte for byte as fairseq-preprocess writes them.

fairseq's own builder keeps two Python lists with an entry for every line. This one streams.
"""

import shutil
import struct
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

import numpy
from fairseq.data import indexed_dataset


class Written(NamedTuple):
    lines: int
    tokens: int
    unknown: int
    blank: int


def binarise(sentences: Iterable[list[str]], dictionary: Any, prefix: Path) -> Written:
    """Write PREFIX.bin (all ids) and PREFIX.idx (a header, all lengths, all offsets)."""
    dtype = indexed_dataset.best_fitting_int_dtype(len(dictionary))
    index_of, unk, eos = dictionary.indices.get, dictionary.unk(), dictionary.eos()
    lines = tokens = unknown = blank = 0
    with (
        Path(f"{prefix}.bin").open("wb") as data,
        Path(f"{prefix}.idx").open("wb") as index,
        tempfile.TemporaryFile(dir=prefix.parent) as offsets,
    ):
        header = struct.Struct("<9sQBQ")  # magic, format version, type of the ids, lines
        index.seek(header.size)
        for words in sentences:
            ids = [*(index_of(word, unk) for word in words), eos]
            index.write(struct.pack("<i", len(ids)))
            offsets.write(struct.pack("<q", data.tell()))
            data.write(numpy.array(ids, dtype).tobytes())
            lines, tokens = lines + 1, tokens + len(words)
            unknown, blank = unknown + ids.count(unk), blank + (not words)
        offsets.seek(0)
        shutil.copyfileobj(offsets, index)
        index.seek(0)
        magic = indexed_dataset.MMapIndexedDataset.Index._HDR_MAGIC
        index.write(header.pack(magic, 1, indexed_dataset._dtype_header_code(dtype), lines))
    return Written(lines, tokens, unknown, blank)
