"""Repeats a piece of work until the link to the target holds."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from typing import TypeVar

from pgtoll.model.errors import LinkLostError, LoginRefusedError, NeedsAnswerError
from pgtoll.postgres.site import Site
from pgtoll.runner.reporter import Reporter

T = TypeVar("T")

OUT_OF_REACH = (LinkLostError, LoginRefusedError, NeedsAnswerError)
PATIENCE_S = 3600
_FIRST_WAIT_S = 0.5
_LONGEST_WAIT_S = 30
# sshd refuses logins while its machine starts. For longer, trying could lock the account.
_REFUSALS_S = 180


async def patiently(
    work: Callable[[], Awaitable[T]], site: Site, reporter: Reporter, patience_s: float = PATIENCE_S
) -> T:
    while True:
        try:
            return await work()
        except LinkLostError as error:
            await _reconnect(error, site, reporter, patience_s)


async def _reconnect(
    loss: LinkLostError, site: Site, reporter: Reporter, patience_s: float
) -> None:
    doing = reporter.activity
    reporter.say(f"Reconnecting. {loss} A run in progress goes on without the link.", "warning")
    lost_at, wait_s, refused_at = time.monotonic(), _FIRST_WAIT_S, None
    while True:
        await site.disconnect()
        await asyncio.sleep(wait_s)
        wait_s = min(2 * wait_s, _LONGEST_WAIT_S)
        try:
            await site.reach()
        except LinkLostError:
            if time.monotonic() - lost_at > patience_s:
                raise
        except LoginRefusedError:
            refused_at = refused_at or time.monotonic()
            if time.monotonic() - refused_at > min(_REFUSALS_S, patience_s):
                raise
        else:
            reporter.log(f"Connected again after {time.monotonic() - lost_at:.0f} s.")
            reporter.say(doing)
            return
