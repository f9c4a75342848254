"""Progress lines for long loops over shapes."""

import logging
import time
from collections.abc import Iterable, Iterator
from typing import TypeVar

SECONDS_BETWEEN_LINES = 10

Item = TypeVar("Item")
logger = logging.getLogger(__name__)


def with_progress(items: Iterable[Item], total: int, doing: str) -> Iterator[Item]:
    """Yields the items, logging now and then how far it has come."""
    started = logged = time.monotonic()
    for done, item in enumerate(items, 1):
        yield item
        now = time.monotonic()
        if now - logged >= SECONDS_BETWEEN_LINES:
            left = (now - started) * (total - done) / done
            logger.info("%s: %d of %d, about %.0f s left", doing, done, total, left)
            logged = now
