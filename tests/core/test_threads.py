import numpy as np
from threadpoolctl import threadpool_info, threadpool_limits

from skysift.core.threads import limit_threads


def blas_threads():
    np.dot(np.ones(2), np.ones(2))
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


def test_blocks_that_overlap_as_in_two_threads_leave_no_limit_behind():
    with threadpool_limits(2):
        before = blas_threads()
        first, second = limit_threads(1), limit_threads(1)
        first.__enter__()
        second.__enter__()
        first.__exit__(None, None, None)
        assert blas_threads() == {1}
        second.__exit__(None, None, None)
        assert blas_threads() == before
