"""Work on threads, with results in order. NumPy, the codecs and XLA all let go of Python's lock."""

import collections
import contextlib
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
            for index, item in _emptying(waiting):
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
    waiting, results = collections.deque(itertools.product(range(len(steps)), range(len(items)))), {}

    def take(_: int) -> None:
        try:
            for step, index in _emptying(waiting):
                for earlier in done[step - 1][max(index - 1, 0) : index + 2] if step else ():
                    earlier.wait()
                results[index] = steps[step](items[index])
                done[step][index].set()
        except BaseException:  # Also an interrupt. No other thread may be left waiting.
            waiting.clear()
            for event in itertools.chain(*done):
                event.set()
            raise

    shared(take, range(min(cores(), len(items))))
    return [results[index] for index in range(len(items))]


def ahead[Item, Result](work: Callable[[Item], Result], items: Iterable[Item], workers: int) -> Generator[Result]:
    """On threads of its own, and only a little ahead of the caller."""
    with ThreadPoolExecutor(workers) as pool:
        yield from _in_order(pool, work, items, 2 * workers)


def _emptying[Item](waiting: collections.deque[Item]) -> Iterator[Item]:
    """The items that no other thread takes first."""
    with contextlib.suppress(IndexError):
        while True:
            yield waiting.popleft()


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
