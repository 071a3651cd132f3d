"""Keep BLAS on one thread where its matrices are too small to gain from more."""

from contextlib import AbstractContextManager
from functools import cache
from typing import Any

from threadpoolctl import ThreadpoolController

# Finding the loaded libraries takes milliseconds, so it is done once.
_controller = cache(ThreadpoolController)


def blas_threads(many: bool) -> AbstractContextManager[Any]:
    """NumPy and SciPy each bring a thread pool; on small products the two only fight."""
    return _controller().limit(limits=None if many else 1, user_api="blas")
