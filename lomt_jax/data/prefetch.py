"""Streams of images in flat memory: work ahead of the caller, and batches of a bounded size."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor

from lomt_jax.errors import InputError

BATCH_PIXELS = 40_000_000


def prefetch[Item, Result](
    work: Callable[[Item], Result], items: Iterable[Item], ahead: int = 2
) -> Iterator[Result]:
    """`map`, on `ahead` threads that stay at most that many items in front, so memory stays flat."""
    with ThreadPoolExecutor(ahead) as pool:
        pending: deque[Future[Result]] = deque()
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) > ahead:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


def raising[Item](items: Iterable[Item | InputError]) -> Iterator[Item]:
    for item in items:
        if isinstance(item, InputError):
            raise item
        yield item


def on_successes[Item, Result](
    work: Callable[[list[Item]], list[Result]], items: list[Item | InputError]
) -> list[Result | InputError]:
    """`work` on all but the errors, which keep their places."""
    results = iter(work([item for item in items if not isinstance(item, InputError)]))
    return [item if isinstance(item, InputError) else next(results) for item in items]


def batches[Item](
    items: Iterable[Item | InputError], most: int, pixels: Callable[[Item], int]
) -> Iterator[list[Item | InputError]]:
    """Lists of `most` items, or of fewer where they are large."""
    batch: list[Item | InputError] = []
    held = 0
    for item in items:
        batch.append(item)
        held += 0 if isinstance(item, InputError) else pixels(item)
        if len(batch) == most or held > BATCH_PIXELS:
            yield batch
            batch, held = [], 0
    if batch:
        yield batch
