import multiprocessing
import threading

import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from riskbound.threads import own_threads, parallel_map, thread_count


def blas_threads():
    return {library["num_threads"] for library in threadpool_info() if library["user_api"] == "blas"}


def squares():
    with own_threads(2):
        return parallel_map(lambda x: sum(parallel_map(abs, [x] * x)), range(6))


def test_results_keep_their_order_and_maps_nest():
    assert squares() == [0, 1, 4, 9, 16, 25]


def test_two_items_run_side_by_side():
    meeting = threading.Barrier(2, timeout=30)
    with own_threads(2):
        assert sorted(parallel_map(lambda _: meeting.wait(), "ab")) == [0, 1]


def test_blas_is_serial_inside_and_restored_after_an_error():
    thread_count(None)
    with threadpool_limits(2):
        before, threads = blas_threads(), threading.active_count()
        with own_threads(2):
            assert 1 in blas_threads()
        with pytest.raises(ZeroDivisionError), own_threads(2):
            parallel_map(lambda x: 1 / x, [1, 0, 2, 0])
        assert (blas_threads(), threading.active_count()) == (before, threads)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_can_use_threads_too():
    expected = squares()
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(squares).get(60) == expected


@pytest.mark.parametrize("n_jobs", [0, 1.5, "all"])
def test_bad_n_jobs(n_jobs):
    with pytest.raises(ValueError, match="n_jobs"):
        thread_count(n_jobs)
