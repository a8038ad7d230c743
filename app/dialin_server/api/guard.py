"""Routers whose routes check the caller's role and the body's size before they read anything."""

from collections.abc import Callable, Coroutine
from typing import Annotated, Any

from fastapi import APIRouter, Path, Request, Response
from fastapi.routing import APIRoute
from starlette.exceptions import HTTPException
from starlette.types import Message

from dialin import limits
from dialin.errors import Forbidden, Unauthorized
from dialin.wire.base import NAME_PATTERN
from dialin.wire.service import ErrorAnswer, Role
from dialin_server.api.hub import hub_of
from dialin_server.studies.access import Caller

Handler = Callable[[Request], Coroutine[Any, Any, Response]]
PathName = Annotated[str, Path(pattern=NAME_PATTERN)]
PathNumber = Annotated[int, Path(ge=0, le=2**31 - 1)]

PAGE_HEADER = "dialin-page"


def cookie_name(request: Request) -> str:
    """Browsers share cookies between ports, and one host may run several servers."""
    return f"dialin_session_{request.url.port or ''}"


async def identify(request: Request) -> Caller:
    hub = await hub_of(request)
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() == "bearer" and token:
        return hub.access.admin(token) or await hub.run(hub.access.bearer, token)
    session = request.cookies.get(cookie_name(request))
    if session is None:
        raise Unauthorized("Send a token, as the header `Authorization: Bearer TOKEN`.")
    caller = await hub.run(hub.access.session, session)
    # Another site can make a browser send the cookie, but not a header of ours: we allow no CORS.
    if request.method not in ("GET", "HEAD") and PAGE_HEADER not in request.headers:
        raise Forbidden("A signed-in browser can change things only from Dialin's own pages.")
    return caller


def _limited(request: Request, most: int) -> Request:
    """Starlette's own limit answers in plain text, where our clients expect an error object."""
    received = 0

    def check(size: int) -> None:
        if size > most:
            raise HTTPException(413, f"The body is larger than the limit of {most // 2**20:,} MiB.")

    async def receive() -> Message:
        nonlocal received
        message = await request.receive()
        received += len(message.get("body", b""))
        check(received)
        return message

    check(int(request.headers.get("content-length", 0)))
    return Request(request.scope, receive)


def guarded(role: Role, tag: str, *, prefix: str = "/v1", most_bytes: int = limits.BODY_BYTES) -> APIRouter:
    class Route(APIRoute):
        def __init__(self, path: str, endpoint: Callable[..., Any], **options: Any) -> None:
            needs: dict[str, Any] = {"security": [{"token": []}], "x-role": role}
            options["openapi_extra"] = needs | (options.get("openapi_extra") or {})
            super().__init__(path, endpoint, **options)

        def get_route_handler(self) -> Handler:
            handle = super().get_route_handler()

            async def check_then_handle(request: Request) -> Response:
                request.state.caller = await identify(request)
                request.state.caller.require(role)
                return await handle(_limited(request, most_bytes))

            return check_then_handle

    refused: dict[int | str, dict[str, Any]] = {"4XX": {"model": ErrorAnswer, "description": "Refused"}}
    return APIRouter(prefix=prefix, tags=[tag], route_class=Route, responses=refused)
