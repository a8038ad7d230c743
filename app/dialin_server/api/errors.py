"""Every failure leaves as `{"error": {"code", "message"}}` with a fitting status, or as a page for a browser."""

import json
from collections.abc import Mapping

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from dialin.errors import DialinError, InvalidRequest
from dialin.wire.base import refusal
from dialin_server.dashboard.rendering import page

CODES = {404: "not_found", 405: "method_not_allowed", 413: "too_large"}


def _answer(
    request: Request, status: int, code: str, message: str, headers: Mapping[str, str] | None = None
) -> Response:
    request.state.error = message  # for the log
    if request.headers.get("accept", "").startswith("text/html"):
        return page("error", status, message=message)
    body = json.dumps({"error": {"code": code, "message": message}})
    return Response(body, status, headers, media_type="application/json")


def answer_errors(app: FastAPI) -> None:
    @app.exception_handler(DialinError)
    async def ours(request: Request, error: DialinError) -> Response:
        headers = {"WWW-Authenticate": "Bearer"} if error.status == 401 else None
        return _answer(request, error.status, error.code, str(error), headers)

    @app.exception_handler(RequestValidationError)
    async def invalid(request: Request, error: RequestValidationError) -> Response:
        first = error.errors()[0]
        if first["type"] == "json_invalid":
            return await ours(request, InvalidRequest(f"The body is not JSON: {first['ctx']['error']}."))
        if isinstance(first.get("input"), bytes):
            return await ours(request, InvalidRequest("Send JSON, with `Content-Type: application/json`."))
        return await ours(request, refusal(error.errors()))

    @app.exception_handler(HTTPException)
    async def starlettes(request: Request, error: HTTPException) -> Response:
        return _answer(
            request, error.status_code, CODES.get(error.status_code, "invalid"), error.detail, error.headers
        )

    @app.exception_handler(ClientDisconnect)
    async def cut_off(request: Request, error: ClientDisconnect) -> Response:
        return _answer(request, 400, "invalid", "The connection closed before the body was complete.")

    @app.exception_handler(Exception)
    async def unexpected(request: Request, error: Exception) -> Response:
        return _answer(
            request, 500, "internal", f"The server failed ({type(error).__name__}). Its log says more."
        )
