"""Every failure leaves as `{"error": {"code", "message"}}`, with a fitting status."""

import json
from collections.abc import Mapping

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from dialin.errors import DialinError, InvalidRequest
from dialin.wire.base import refusal

CODES = {404: "not_found", 405: "method_not_allowed", 413: "too_large"}


def error_response(
    status: int, code: str, message: str, headers: Mapping[str, str] | None = None
) -> Response:
    body = json.dumps({"error": {"code": code, "message": message}})
    return Response(body, status, headers, media_type="application/json")


def answer_errors(app: FastAPI) -> None:
    @app.exception_handler(DialinError)
    async def ours(request: Request, error: DialinError) -> Response:
        request.state.error = str(error)
        headers = {"WWW-Authenticate": "Bearer"} if error.status == 401 else None
        return error_response(error.status, error.code, str(error), headers)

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
        code = CODES.get(error.status_code, "invalid")
        return error_response(error.status_code, code, error.detail, error.headers)

    @app.exception_handler(ClientDisconnect)
    async def cut_off(request: Request, error: ClientDisconnect) -> Response:
        return error_response(400, "invalid", "The connection closed before the body was complete.")

    @app.exception_handler(Exception)
    async def unexpected(request: Request, error: Exception) -> Response:
        return error_response(
            500, "internal", f"The server failed ({type(error).__name__}). Its log says more."
        )
