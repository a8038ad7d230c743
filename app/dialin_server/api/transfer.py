"""Files in a request's or an answer's body."""

import shutil
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import IO, Any

from fastapi import Request
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import StreamingResponse
from starlette.datastructures import UploadFile

from dialin.errors import InvalidRequest
from dialin_server.store.blobs import scratch_file

_BINARY = {"schema": {"type": "string", "format": "binary"}}
_FORM = {"schema": {"type": "object", "properties": {"file": _BINARY["schema"]}, "required": ["file"]}}
FILE_TYPES = {"application/octet-stream": _BINARY, "multipart/form-data": _FORM}
TAKES_FILE: dict[str, Any] = {"requestBody": {"required": True, "content": FILE_TYPES}}
GIVES_FILE: dict[str, Any] = {
    "response_class": StreamingResponse,
    "responses": {200: {"content": {"application/octet-stream": _BINARY}}},
}


@asynccontextmanager
async def received(request: Request) -> AsyncIterator[Path]:
    """The uploaded file, on disk: the body itself, or the one file of a form."""
    with scratch_file() as path:
        with path.open("wb") as target:
            if request.headers.get("content-type", "").startswith("multipart/form-data"):
                async with request.form(max_files=1) as form:
                    upload = next((part for part in form.values() if isinstance(part, UploadFile)), None)
                    if upload is None:
                        raise InvalidRequest("The form has no file. With curl, use -F file=@NAME.")
                    await run_in_threadpool(shutil.copyfileobj, upload.file, target)
            else:
                async for chunk in request.stream():
                    target.write(chunk)
        yield path


def spooled(write: Callable[[IO[bytes]], None]) -> IO[bytes]:
    """What `write` writes, ready to be read. A failure is then an error, and never half an answer."""
    with scratch_file() as path:
        with path.open("wb") as out:
            write(out)
        return path.open("rb")


def download(content: IO[bytes], file_name: str, kind: str = "application/octet-stream") -> StreamingResponse:
    """Always an attachment, so that a browser never shows a user's file as one of our pages."""
    headers = {
        "Content-Disposition": f'attachment; filename="{file_name}"',
        "X-Content-Type-Options": "nosniff",
    }
    return StreamingResponse(_chunks(content), 200, headers, kind)


def _chunks(file: IO[bytes]) -> Iterator[bytes]:
    with file:
        while chunk := file.read(2**20):
            yield chunk
