"""Data sets, models and trial files, in a folder or a bucket. A blob's name holds its digest, so it never changes."""

import errno
import hashlib
import os
import shutil
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import fsspec
from fsspec.implementations.local import LocalFileSystem

from dialin.errors import InvalidRequest, NotFound, StorageFull


def dataset_key(dataset_id: str) -> str:
    return f"datasets/{dataset_id}"


def study_key(study_id: int, digest: str = "") -> str:
    return f"studies/{study_id}/{digest}"


def digest_of(file: Path) -> str:
    with file.open("rb") as content:
        return hashlib.file_digest(content, "sha256").hexdigest()


@contextmanager
def scratch_file() -> Iterator[Path]:
    """A path for a file on its way in or out, which is gone after the block."""
    with _room(), tempfile.TemporaryDirectory(prefix="dialin-") as folder:
        yield Path(folder, "file")


@contextmanager
def _room() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise
        raise StorageFull(
            "The file was not stored: the disk is full. Nothing stored is harmed. Free some space and try again."
        ) from None


class Blobs:
    def __init__(self, url: str) -> None:
        try:
            self._fs, self._root = fsspec.url_to_fs(url, use_listings_cache=False)  # other replicas write too
        except (ImportError, ValueError) as error:
            raise InvalidRequest(f"The file store cannot be opened: {error}") from None
        self._local = isinstance(self._fs, LocalFileSystem)

    def put(self, key: str, content: IO[bytes]) -> None:
        """Store `content` whole and durably, or not at all."""
        path = self._path(key)
        if not self._local:
            with self._fs.open(path, "wb") as target:  # an object appears only when it is complete
                shutil.copyfileobj(content, target)
            return
        with _room():
            _write_durably(Path(path), content, Path(self._root))

    def open(self, key: str) -> IO[bytes]:
        try:
            file: IO[bytes] = self._fs.open(self._path(key), "rb")
        except FileNotFoundError:
            raise NotFound(
                f"The file store has no {key}. Replicas must share one store: set DIALIN_FILES on all of them."
            ) from None
        return file

    @contextmanager
    def on_disk(self, key: str) -> Iterator[Path]:
        """The blob as a local file, for libraries that want a path."""
        with self.open(key) as content:
            if self._local:
                yield Path(self._path(key))
                return
            with scratch_file() as copy:
                with copy.open("wb") as target:
                    shutil.copyfileobj(content, target)
                yield copy

    def remove(self, key: str) -> None:
        """Remove a blob, or all those under a prefix."""
        if self._fs.exists(self._path(key)):
            self._fs.rm(self._path(key), recursive=True)

    def _path(self, key: str) -> str:
        return f"{self._root}/{key}".rstrip("/")


def _write_durably(path: Path, content: IO[bytes], root: Path) -> None:
    root.mkdir(mode=0o700, parents=True, exist_ok=True)
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{uuid.uuid4().hex}")
    try:
        with draft.open("wb") as target:
            shutil.copyfileobj(content, target)
            target.flush()
            os.fsync(target.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
    for folder in path.relative_to(root).parents:
        descriptor = os.open(root / folder, os.O_RDONLY)
        os.fsync(descriptor)
        os.close(descriptor)
