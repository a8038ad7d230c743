"""Loops compiled by numba on first use, so that importing them does not load numba."""

from collections.abc import Callable
from functools import cached_property
from typing import Generic, ParamSpec, TypeVar

P = ParamSpec("P")
R = TypeVar("R")

# Fast arithmetic, less the assumption that no value is NaN or infinite: divergence must stay visible.
OPTIONS = {"fastmath": {"reassoc", "contract", "arcp", "nsz"}, "error_model": "numpy", "nogil": True}


class Compiled(Generic[P, R]):
    """Decorates a function that numba can compile. The machine code is kept on disk between runs."""

    def __init__(self, function: Callable[P, R]) -> None:
        self._function = function

    @cached_property
    def _native(self) -> Callable[P, R]:
        import numba

        numba.config.SLP_VECTORIZE = True  # like steps on neighbouring numbers become one instruction
        native: Callable[P, R]
        try:
            native = numba.njit(cache=True, **OPTIONS)(self._function)
        except RuntimeError:  # neither the package's folder nor the user's cache can be written to
            native = numba.njit(**OPTIONS)(self._function)
        return native

    @property
    def _numba_type_(self) -> object:
        """Lets one compiled function call another."""
        import numba

        return numba.typeof(self._native)

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        return self._native(*args, **kwargs)
