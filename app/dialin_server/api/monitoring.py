"""Health, Prometheus metrics, and a log line for each request that was refused or changed a setting."""

import logging
import time
from collections import Counter

from fastapi import APIRouter, Response
from prometheus_client import CONTENT_TYPE_LATEST, Gauge, Histogram, generate_latest
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from dialin.errors import Unavailable
from dialin_server.api.guard import guarded
from dialin_server.api.hub import Shared
from dialin_server.store import presence, studies

log = logging.getLogger("dialin.server")
public = APIRouter(tags=["Monitoring"])
reading = guarded("read", "Monitoring", prefix="")

REQUESTS = Histogram(
    "dialin_request_seconds",
    "Time to answer, the waiting of long polls included",
    ["operation", "status"],
    buckets=(0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.5, 2.5, 10, 60),
)
STUDIES = Gauge("dialin_studies", "Studies by state", ["state"])
TRIALS = Gauge("dialin_trials", "Trials of all studies by state", ["state"])
IDLE_WORKERS = Gauge("dialin_idle_workers", "Workers that have lately waited for a trial")
ROUTINE = {"ask", "ask_any_task", "report", "heartbeat", "tell", "predict", "attach_file"}


@public.get("/healthz")
def health(hub: Shared) -> dict[str, str]:
    """200 while the database answers, otherwise 503."""
    try:
        with hub.service.database.read() as db:
            studies.now(db)
    except Unavailable:
        raise Unavailable("The database is not available.") from None  # strangers get no address
    return {"status": "ok"}


@reading.get("/metrics", response_class=Response)
def metrics(hub: Shared) -> Response:
    """Prometheus metrics. Requests are this replica's; the rest describe the whole service."""
    with hub.service.database.read() as db:
        tallies = studies.tallies(db)
        IDLE_WORKERS.set(len(presence.recent_workers(db)))
    by_state = sum((Counter(states) for _, counts in tallies for states in counts.values()), Counter())
    for gauge, counted in ((STUDIES, Counter(state for state, _ in tallies)), (TRIALS, by_state)):
        gauge.clear()
        for state, count in counted.items():
            gauge.labels(state).set(count)
    return Response(generate_latest(), media_type=CONTENT_TYPE_LATEST)


class Observe:
    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        started, status = time.perf_counter(), 500

        async def note_status(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        try:
            return await self.app(scope, receive, note_status)
        finally:
            seconds = time.perf_counter() - started
            operation = getattr(scope.get("endpoint"), "__name__", "unknown")
            REQUESTS.labels(operation, status).observe(seconds)
            if status >= 400 or (scope["method"] != "GET" and operation not in ROUTINE):
                # Neither the query nor the headers: they can hold a sign-in code or a token.
                fields = {"method": scope["method"], "path": scope["path"], "status": status}
                fields |= {"seconds": round(seconds, 4), "error": scope.get("state", {}).get("error")}
                log.log(logging.ERROR if status >= 500 else logging.INFO, "request", extra={"fields": fields})
