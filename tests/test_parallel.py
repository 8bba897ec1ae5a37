import functools
import threading
import time

import numpy as np
import pytest

from jsr import parallel


@pytest.mark.parametrize("count", [0, 1, 2, 500])
def test_shared_work_is_done_once_and_comes_back_in_order(count):
    done = []
    assert parallel.shared(lambda item: done.append(item) or -item, range(count)) == [-item for item in range(count)]
    assert sorted(done) == list(range(count))


@pytest.mark.parametrize("in_the_caller", [True, False])
def test_an_error_on_either_thread_reaches_the_caller(monkeypatch, in_the_caller):
    monkeypatch.setattr(parallel, "cores", lambda: 2)
    caller, both_busy = threading.current_thread(), threading.Barrier(2, timeout=60)

    def work(item):
        both_busy.wait()
        if (threading.current_thread() is caller) == in_the_caller:
            raise MemoryError

    with pytest.raises(MemoryError):
        parallel.shared(work, range(2))


@pytest.mark.parametrize("count", [1, 2, 7])
def test_waves_give_what_one_step_after_another_would(count):
    rows = np.zeros((30, count + 2))
    rows[0, 1:-1] = np.arange(count)

    def step(row, index):
        time.sleep((row * index) % 3 / 2000)
        rows[row, index] = rows[row - 1, index - 1 : index + 2].sum()
        return rows[row, index]

    expected = functools.reduce(lambda row, _: np.convolve(row, [1, 1, 1])[1:-1], range(29), np.arange(count))
    steps = [functools.partial(step, row) for row in range(1, 30)]
    assert parallel.in_waves(steps, range(1, count + 1)) == list(expected)


def test_a_step_that_fails_does_not_leave_the_next_waiting():
    with pytest.raises(ZeroDivisionError):
        parallel.in_waves([lambda item: 1 / item, abs, abs], [1, 0, 2])
