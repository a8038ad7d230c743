"""Puts the application together."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version
from typing import Any

from fastapi import FastAPI

from dialin_server.api import admin, files, insight, monitoring, studies, trials
from dialin_server.api.errors import answer_errors
from dialin_server.api.hub import Hub
from dialin_server.dashboard import pages, session

DESCRIPTION = """
Create a study, then **ask** for a trial, try its `params`, and **tell** the result, until `done`.
Or upload a data set and create a study with a `task`: workers then do the asking and telling.

Every `/v1` call carries `Authorization: Bearer TOKEN`, and JSON bodies carry
`Content-Type: application/json`. An error is `{"error": {"code": "...", "message": "..."}}`.
"""
ROUTERS = (  # routes are tried in order, so the frequent ones come first
    trials.router,
    studies.reading,
    studies.writing,
    files.reading,
    files.working,
    files.writing,
    insight.router,
    admin.router,
    pages.router,
    session.public,
    session.signed_in,
    monitoring.public,
    monitoring.reading,
)


class Application(FastAPI):
    def openapi(self) -> dict[str, Any]:
        schema = super().openapi()
        schema["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
        return schema


def create_app(hub: Hub) -> FastAPI:
    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        hub.start()
        yield

    app = Application(
        title="Dialin",
        version=version("dialin"),
        description=DESCRIPTION,
        lifespan=lifespan,
        docs_url=None,
        redoc_url=None,
        routes=[route for router in ROUTERS for route in router.routes],
        telemetry={"tracing": False, "metrics": False, "logs": False},
    )
    app.state.hub = hub
    answer_errors(app)
    app.add_middleware(monitoring.Observe)
    return app
