"""Delivers plugins' automation events to the host's subscribers: in this process, and at most once."""

from __future__ import annotations

import collections
import contextlib
import inspect
from collections.abc import Callable, Iterator
from typing import Any

import anyio
import attrs
from anyio.abc import TaskGroup

from .._util.callables import is_async
from .._util.log import log
from .._util.tasks import GRACE_SECONDS
from ..data.errors import ClineHooksError, describe
from ..registry.automation import AutomationEvent
from ..registry.mailbox import LoopThread, Mailbox


@attrs.define(eq=False)
class _Subscriber:
    function: Callable[[AutomationEvent], Any]
    event_type: str | None


class Automation:
    """Pass one to `ClineCore(automation=...)` to turn automation on. Nothing is stored, so nothing is redelivered.

    An event is dropped if one of the last `remember` events had the same `source` and `event_id`.
    """

    def __init__(self, *, remember: int = 10_000) -> None:
        self._remember = remember
        self._seen: collections.OrderedDict[tuple[str, str], None] = collections.OrderedDict()
        self._subscribers: list[_Subscriber] = []
        self._mailboxes: dict[_Subscriber, Mailbox] = {}
        self._host: tuple[LoopThread, TaskGroup] | None = None

    def subscribe(
        self, function: Callable[[AutomationEvent], Any], event_type: str | None = None
    ) -> Callable[[], None]:
        """Call `function(event)` for each event, or each of one type. Returns a function that unsubscribes.

        A plain function is called at once. An async one gets its events in order, in a task of its own, so it may
        take its time: long enough for an agent run. A subscriber's failure is only logged.
        """
        subscriber = _Subscriber(function, event_type)
        self._subscribers.append(subscriber)

        def unsubscribe() -> None:
            with contextlib.suppress(ValueError):
                self._subscribers.remove(subscriber)

        return unsubscribe

    def ingest_event(self, event: AutomationEvent) -> None:
        """Deliver an event as it is, from any thread. Plugins' events arrive here once they have been checked."""
        if self._host is None:
            raise ClineHooksError("This Automation has no open host. Pass it to ClineCore, and enter that.")
        self._host[0].call(self._deliver, event, self._host[1])

    def _open(self, group: TaskGroup) -> None:
        if self._host is not None:
            raise ClineHooksError("This Automation already serves a host. Give each ClineCore its own.")
        self._host = LoopThread(), group

    async def _flush(self) -> None:
        """Give async subscribers a moment for the events that wait, while they can still start sessions."""
        with anyio.move_on_after(GRACE_SECONDS):
            for mailbox in list(self._mailboxes.values()):
                await mailbox.flush()

    async def _close(self) -> None:
        self._host = None
        while self._mailboxes:
            await self._mailboxes.popitem()[1].close()

    def _deliver(self, event: AutomationEvent, group: TaskGroup) -> None:
        if event.event_id:
            if (key := (event.source, event.event_id)) in self._seen:
                return
            self._seen[key] = None
            if len(self._seen) > self._remember:
                self._seen.popitem(last=False)
        for subscriber in list(self._subscribers):
            if subscriber.event_type in (None, event.event_type):
                self._hand_over(subscriber, event, group)

    def _hand_over(self, subscriber: _Subscriber, event: AutomationEvent, group: TaskGroup) -> None:
        function = subscriber.function
        if not is_async(function):
            with _logged():
                if inspect.iscoroutine(result := function(event)):
                    result.close()
                    raise TypeError("it returned a coroutine. Subscribe an `async def`, or a functools.partial of one.")
            return

        async def receive(event: AutomationEvent) -> None:
            with _logged():
                await function(event)

        mailbox = self._mailboxes.setdefault(subscriber, Mailbox("the host", group, receive))
        if mailbox.is_full:
            log.warning("An automation subscriber is too slow, so its oldest waiting event is dropped.")
        mailbox.put(event)


@contextlib.contextmanager
def _logged() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        log.warning("An automation subscriber raised %s", describe(error), exc_info=error)
