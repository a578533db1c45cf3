import multiprocessing
import os
import time
import warnings

import pytest
from joblib import Parallel, delayed

from riskbound.workflow.workers import sharing


def meet(folder, parent, fail=False):
    """Returns only once two processes have run it."""
    (folder / str(os.getpid())).touch()
    deadline = time.monotonic() + 60
    while len(os.listdir(folder)) < 2 and time.monotonic() < deadline:
        time.sleep(0.01)
    if os.getpid() != parent:
        if fail:
            raise ValueError("from the helper")
        warnings.warn("from the helper", stacklevel=1)
    return os.getpid()


def run_two(*arguments):
    with sharing(2, 1, ()):
        return Parallel(2)(delayed(meet)(*arguments) for _ in range(2))


def test_this_process_and_a_helper_both_work_and_warnings_come_back(tmp_path):
    before = set(multiprocessing.active_children())
    with pytest.warns(UserWarning, match="from the helper"):
        workers = set(run_two(tmp_path, os.getpid()))
    assert len(workers) == 2
    assert os.getpid() in workers
    assert set(multiprocessing.active_children()) <= before


def test_an_error_in_a_helper_comes_back(tmp_path):
    with pytest.raises(ValueError, match="from the helper"):
        run_two(tmp_path, os.getpid(), True)


def test_no_job_waits_for_a_helper_that_never_starts():
    with sharing(2, 1, ("no_such_module",)):
        assert Parallel(2)(delayed(os.getpid)() for _ in range(4)) == [os.getpid()] * 4
