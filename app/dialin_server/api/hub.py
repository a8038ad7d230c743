"""What the routes of one server share, and the waiting that must not hold a thread."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Hashable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Annotated, Any, TypeVarTuple
from weakref import WeakValueDictionary

from fastapi import Depends, Request

from dialin.wire.trial import Ask, Assignments
from dialin_server.api.batches import Batch, Call, Result, Work
from dialin_server.insight.analyst import Analyst
from dialin_server.studies.access import Access
from dialin_server.studies.service import Service

Arguments = TypeVarTuple("Arguments")

POLL_SECONDS = 1.0  # how soon a waiting ask sees what another replica did


class Hub:
    def __init__(self, service: Service, access: Access) -> None:
        self.service = service
        self.access = access
        self.analyst = Analyst(service)
        self.closing = False
        self._turns: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        self._batches: WeakValueDictionary[Hashable, Batch[Any, Any]] = WeakValueDictionary()
        self._news = asyncio.Event()
        # Trials have threads of their own, so that uploads and pages never keep a heartbeat waiting.
        self._threads = ThreadPoolExecutor(16, thread_name_prefix="trials")

    def start(self) -> None:
        loop = asyncio.get_running_loop()

        def announce() -> None:
            with suppress(RuntimeError):  # the loop has closed
                loop.call_soon_threadsafe(self._wake)

        self.service.announce = announce

    def close(self) -> None:
        self.closing = True
        self.service.announce()

    def run(self, work: Callable[[*Arguments], Result], *arguments: *Arguments) -> Awaitable[Result]:
        return asyncio.get_running_loop().run_in_executor(self._threads, work, *arguments)

    def is_free(self, name: str) -> bool:
        return name not in self._turns  # a lock lives only while a call holds it or waits for it

    async def in_turn(
        self, name: str, work: Callable[[*Arguments], Result], *arguments: *Arguments
    ) -> Result:
        """Run one search call of a study at a time. The others wait here, and take no thread from anyone."""
        async with self._turns.setdefault(name, asyncio.Lock()):
            return await self.run(work, *arguments)

    async def together(self, turn: str, key: Hashable, work: Work[Call, Result], call: Call) -> Result:
        """As `in_turn`, but whoever's turn it is serves all waiting calls with the same `key`."""
        batch: Batch[Call, Result] = self._batches.setdefault((turn, key), Batch())
        future = batch.add(call)
        async with self._turns.setdefault(turn, asyncio.Lock()):
            while not future.done():
                await self.run(batch.serve, work)
        return future.result()

    async def wait_for(
        self, look: Callable[[], Awaitable[Assignments]], ask: Ask, request: Request
    ) -> Assignments:
        """Long polling: look until there are trials, the study is done, or `wait_seconds` have passed."""
        deadline = time.monotonic() + ask.wait_seconds
        while True:
            news = self._news
            answer = await look()
            if answer.trials or answer.done:
                return answer
            if ask.worker:
                self.service.idle_workers.add(ask.worker)
            left = deadline - time.monotonic()
            if left <= 0 or self.closing:
                return answer
            with suppress(TimeoutError):
                await asyncio.wait_for(news.wait(), min(left, POLL_SECONDS))
            if await request.is_disconnected():
                return answer

    def _wake(self) -> None:
        self._news.set()
        self._news = asyncio.Event()


async def hub_of(request: Request) -> Hub:
    hub: Hub = request.app.state.hub
    return hub


Shared = Annotated[Hub, Depends(hub_of)]
