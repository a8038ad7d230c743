"""Reading word vectors: word2vec as text or binary, GloVe and fastText's .vec, also gzipped or zipped."""

import gzip
import io
import itertools
import statistics
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from dialin.errors import InvalidData, TooLarge
from dialin_models.text.words import normal

MAX_EXPANDED_BYTES = 8 * 2**30
MAX_DIMENSIONS = 10_000
LINE_BYTES = 2**19
HEAD_LINES = 50

Entry = tuple[bytes, NDArray[np.float32]]


@dataclass(frozen=True)
class WordVectors:
    rows: dict[str, int]
    """From a word in normal form to its row, in the file's order, which is usually by frequency."""
    matrix: NDArray[np.float32]


@lru_cache(maxsize=1)
def read_vectors(path: Path) -> WordVectors:
    """Of words that differ only in case, the lower-case one counts, or else the first. Kept in memory, since
    an uploaded file's path never gets other contents."""
    rows: dict[str, int] = {}
    stand_ins: set[str] = set()
    numbers, width = bytearray(), 0
    with _opened(path) as file:
        for spelled, vector in _entries(file):
            word = spelled.decode(errors="replace")  # word2vec cuts long words in mid-character
            key, width = normal(word), len(vector)
            if key not in rows:
                rows[key] = len(rows)
                numbers += vector.tobytes()
                if key != word:
                    stand_ins.add(key)
            elif key == word and key in stand_ins:
                stand_ins.remove(key)
                numbers[rows[key] * vector.nbytes : (rows[key] + 1) * vector.nbytes] = vector.tobytes()
    if not rows:
        raise _unreadable("it holds no words")
    matrix = np.frombuffer(numbers, np.float32).reshape(-1, width)
    if (broken := np.flatnonzero(~np.isfinite(matrix).all(axis=1))).size:
        raise _unreadable(f"the vector of {list(rows)[broken[0]]!r} holds a number that is not finite")
    return WordVectors(rows, matrix)


def is_vector_file(path: Path) -> bool:
    """Whether the file begins like one of word vectors."""
    try:
        with _opened(path) as file:
            entries = list(itertools.islice(_entries(file), HEAD_LINES))
    except InvalidData:
        return False
    return any(len(vector) > 1 and not _is_number(word) for word, vector in entries)


def _unreadable(reason: str) -> InvalidData:
    return InvalidData(f"The word vectors cannot be read: {reason}. Give a word2vec or GloVe file.")


class _Bounded(io.RawIOBase):
    """Ends a compressed file that expands past the limit."""

    def __init__(self, file: io.BufferedIOBase) -> None:
        self._file, self._left = file, MAX_EXPANDED_BYTES

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        count = self._file.readinto(buffer)
        self._left -= count
        if self._left < 0:
            raise TooLarge(f"The word vectors expand past the limit of {MAX_EXPANDED_BYTES >> 30} GiB.")
        return count


@contextmanager
def _opened(path: Path) -> Iterator[io.BufferedReader]:
    try:
        with path.open("rb") as stored, _expanded(stored) as file:
            yield io.BufferedReader(_Bounded(file), LINE_BYTES)
    except (gzip.BadGzipFile, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise _unreadable(f"the compressed file is damaged or locked ({error})") from None


def _expanded(file: io.BufferedReader) -> io.BufferedIOBase:
    if file.peek().startswith(b"\x1f\x8b"):
        return gzip.GzipFile(fileobj=file)
    if not file.peek().startswith(b"PK\x03\x04"):
        return file
    archive = zipfile.ZipFile(file)
    names = [
        name for name in archive.namelist() if not name.endswith("/") and not name.startswith("__MACOSX")
    ]
    if len(names) != 1:
        raise _unreadable(f"the zip holds {len(names)} files, so unpack it and choose one")
    return cast(io.BufferedIOBase, archive.open(names[0]))


def _entries(file: io.BufferedReader) -> Iterator[Entry]:
    first = file.readline(LINE_BYTES).removeprefix(b"\xef\xbb\xbf")
    header = first.split()
    lines = iter(lambda: file.readline(LINE_BYTES), b"")
    if len(header) == 2 and all(part.isdigit() and len(part) < 12 for part in header):
        width = int(header[1])
        if not 0 < width <= MAX_DIMENSIONS:
            raise _unreadable(f"its first line gives {width} dimensions, and the limit is {MAX_DIMENSIONS:,}")
        if _is_text(file.peek()):
            return _text_entries(enumerate(lines, 2), width)
        return _binary_entries(file, width)
    head = [first, *itertools.islice(lines, HEAD_LINES)]
    width = statistics.mode([len(parts) - 1 for parts in map(bytes.split, head) if parts] or [0])
    if not 0 < width <= MAX_DIMENSIONS:
        raise _unreadable("its lines are not a word followed by numbers, with spaces between")
    return _text_entries(enumerate(itertools.chain(head, lines), 1), width)


def _is_text(start: bytes) -> bool:
    """Whether most lines end in a written number, which raw floats seldom do."""
    last_cells = [cell for line in start.splitlines()[:HEAD_LINES] for cell in line.split()[-1:]]
    return sum(map(_is_number, last_cells)) >= len(last_cells) / 2


def _is_number(cell: bytes) -> bool:
    try:
        float(cell)
    except ValueError:
        return False
    return True


def _text_entries(lines: Iterator[tuple[int, bytes]], width: int) -> Iterator[Entry]:
    for number, line in lines:
        parts = line.split()
        if not parts or (len(parts) == width and line[:1].isspace()):  # the vector of a space is of no use
            continue
        word = parts[:-width]  # GloVe has words with spaces in them
        if not word or (len(word) > 1 and b"." in word[-1] and _is_number(word[-1])):
            raise _unreadable(f"line {number} has {len(parts) - 1} numbers, and the others have {width}")
        try:
            vector = np.array(parts[-width:], np.float32)
        except ValueError:
            cell = next(part for part in parts[-width:] if not _is_number(part))
            raise _unreadable(
                f"line {number} has {cell.decode(errors='replace')[:30]!r} for a number"
            ) from None
        yield b" ".join(word), vector


def _binary_entries(file: io.BufferedReader, width: int) -> Iterator[Entry]:
    """Each is a word, a space and `width` little-endian floats, with or without a line end."""
    pending, start = b"", 0
    while block := file.read(LINE_BYTES):
        pending, start = pending[start:] + block, 0
        while 0 <= (space := pending.find(b" ", start)) < len(pending) - 4 * width:
            yield pending[start:space].strip(), np.frombuffer(pending, "<f4", width, space + 1)
            start = space + 1 + 4 * width
        if len(pending) - start > LINE_BYTES:
            break
    if pending[start:].strip():
        raise _unreadable("it ends in the middle of a vector")
