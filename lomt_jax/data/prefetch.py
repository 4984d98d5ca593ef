"""Streams of images in flat memory: work ahead of the caller, and batches of a bounded size."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

BATCH_PIXELS = 40_000_000


def prefetch(work: Callable[[Item], Result], items: Iterable[Item], ahead: int = 2) -> Iterator[Result]:
    """`map`, on `ahead` threads that stay at most that many items in front, so memory stays flat."""
    with ThreadPoolExecutor(ahead) as pool:
        pending: deque[Future[Result]] = deque()
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) > ahead:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


def batches(items: Iterable[Item | None], most: int, pixels: Callable[[Item], int]) -> Iterator[list[Item]]:
    """Lists of `most` items, or of fewer where they are large. None is left out."""
    batch: list[Item] = []
    held = 0
    for item in items:
        if item is None:
            continue
        batch.append(item)
        held += pixels(item)
        if len(batch) == most or held > BATCH_PIXELS:
            yield batch
            batch, held = [], 0
    if batch:
        yield batch
