import threading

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
