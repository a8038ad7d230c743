"""Signing a browser in and out, and what needs no token: static files and the API's page."""

from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response
from fastapi.openapi.docs import get_swagger_ui_html
from fastapi.responses import FileResponse, RedirectResponse

from dialin.errors import NotFound
from dialin.wire.base import Name
from dialin.wire.service import SignIn
from dialin_server.api.guard import cookie_name, guarded
from dialin_server.api.hub import Shared
from dialin_server.dashboard.rendering import HEADERS, static_files
from dialin_server.studies.access import SESSION_SECONDS

public = APIRouter(include_in_schema=False)
signed_in = guarded("read", "Administration")


@signed_in.post("/sign-in")
def sign_in_link(request: Request, hub: Shared) -> SignIn:
    """A code that signs a browser in to the dashboard with the caller's role."""
    return SignIn(code=hub.access.sign_in_code(request.state.caller))


@signed_in.post("/sign-out", status_code=204, include_in_schema=False)
def sign_out(request: Request, response: Response, hub: Shared) -> None:
    hub.access.end_session(request.cookies.get(cookie_name(request), ""))
    response.delete_cookie(cookie_name(request))


@public.get("/login")
def login(
    request: Request, hub: Shared, code: Annotated[str, Query(max_length=200)] = "", study: Name | None = None
) -> Response:
    session = hub.access.start_session(code)
    response = RedirectResponse(f"/studies/{study}" if study else "/", 303, HEADERS)
    secure = request.url.scheme == "https"
    response.set_cookie(
        cookie_name(request), session, SESSION_SECONDS, secure=secure, httponly=True, samesite="lax"
    )
    return response


@public.get("/docs")
def api_page() -> Response:
    """FastAPI's own would load scripts from another host."""
    files = {
        "swagger_js_url": "swagger-ui-bundle.js",
        "swagger_css_url": "swagger-ui.css",
        "swagger_favicon_url": "icon.svg",
    }
    urls: dict[str, Any] = {key: f"/static/{name}" for key, name in files.items()}
    return get_swagger_ui_html(
        openapi_url="/openapi.json", title="Dialin API", swagger_ui_parameters={"validatorUrl": None}, **urls
    )


@public.get("/static/{name}")
def static(name: str) -> Response:
    if name not in static_files():
        raise NotFound("There is no such file.")
    return FileResponse(static_files()[name], headers={"Cache-Control": "max-age=3600"})
