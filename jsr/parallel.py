"""Work on threads, with results in order. NumPy, the codecs and XLA all let go of Python's lock."""

import collections
import contextvars
import functools
import itertools
import math
import os
import threading
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait

_MOST_CORES = 16  # Each holds its own work's memory, and past this Python's share of a call is the limit.


def cores() -> int:
    """Those that this process may use, which on a cluster are fewer than the machine has."""
    return min(len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1, _MOST_CORES)


def helpers() -> int:
    """How many threads read, score or write beside a network. Each holds a few whole images."""
    return max(cores() // 4, 1)


def even_parts(length: int, most: int) -> int:
    """Into how many parts of at most `most` to cut a length, so that each core has equally many."""
    return math.ceil(length / (most * cores())) * cores()


def on_cores[Item, Result](work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """For calls of a network. All callers share one thread for each core, so `work` must not call this again."""
    return _in_order(_shared_pool(), work, items, 2 * cores())


def shared[Item, Result](work: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """As `on_cores`, for work so short that waking a thread counts. So the caller takes its share."""
    waiting, results = collections.deque(enumerate(items)), {}

    def take() -> None:
        try:
            while waiting:
                try:
                    index, item = waiting.popleft()
                except IndexError:  # Another thread was faster.
                    return
                results[index] = work(item)
        finally:
            waiting.clear()

    others = [_shared_pool().submit(contextvars.copy_context().run, take) for _ in range(min(cores(), len(items)) - 1)]
    try:
        take()
    finally:
        for other in others:
            if not other.cancel():
                other.result()
    return [results[index] for index in range(len(items))]


def in_waves[Item, Result](steps: Sequence[Callable[[Item], Result]], items: Sequence[Item]) -> list[Result]:
    """Each step on each item, with the last step's results. A step waits only for its item and the two beside it."""
    done = [[threading.Event() for _ in items] for _ in steps]

    def work(place: tuple[int, int]) -> Result:
        step, index = place
        try:
            for earlier in done[step - 1][max(index - 1, 0) : index + 2] if step else ():
                earlier.wait()
            return steps[step](items[index])
        finally:
            done[step][index].set()

    return shared(work, list(itertools.product(range(len(steps)), range(len(items)))))[-len(items) :]


def ahead[Item, Result](work: Callable[[Item], Result], items: Iterable[Item], workers: int) -> Generator[Result]:
    """On threads of its own, and only a little ahead of the caller."""
    with ThreadPoolExecutor(workers) as pool:
        yield from _in_order(pool, work, items, 2 * workers)


@functools.cache
def _shared_pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(cores(), "jsr")


def _in_order[Item, Result](
    pool: ThreadPoolExecutor, work: Callable[[Item], Result], items: Iterable[Item], lead: int
) -> Iterator[Result]:
    coming: collections.deque[Future[Result]] = collections.deque()
    try:
        for item in items:
            coming.append(pool.submit(work, item))
            while coming and (len(coming) > lead or coming[0].done()):
                yield coming.popleft().result()
        while coming:
            yield coming.popleft().result()
    finally:
        wait([future for future in coming if not future.cancel()])
