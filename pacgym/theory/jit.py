"""Numba compilation, put off until a function is first called so that start-up stays light."""

import contextlib
import functools
import sys
from collections.abc import Callable
from typing import Any, TypeVar, cast

F = TypeVar("F", bound=Callable[..., object])


class _Lazy:
    def __init__(self, function: Callable[..., object], **options: Any) -> None:
        self._function = function
        self._options = {"nogil": True, "error_model": "numpy", **options}
        functools.update_wrapper(self, function)

    @functools.cached_property
    def _dispatcher(self) -> Any:
        import numba

        from pacgym.theory.jit_cache import SafeCache

        dispatcher = numba.njit(**self._options)(self._function)
        # This is what `cache=True` does. A guard around the call would miss compiled callers.
        with contextlib.suppress(RuntimeError):
            dispatcher._cache = SafeCache(self._function)
        return dispatcher

    @property
    def _numba_type_(self) -> object:
        """Lets one compiled function call another."""
        return self._dispatcher._numba_type_

    def __call__(self, *args: object) -> object:
        return self._dispatcher(*args)


def compiled(function: F) -> F:
    """Compile `function` at its first call. It takes positional arguments only."""
    return cast(F, _Lazy(function))


def compiled_once_loaded(function: F) -> F:
    """As `compiled`, but plain Python until numba is loaded, so that `gym.make` can call it."""
    fast = compiled(function)
    return cast(F, lambda *args: (fast if "numba" in sys.modules else function)(*args))


def inlined(function: F) -> F:
    """As `compiled`, for a small function that hot loops call."""
    return cast(F, _Lazy(function, forceinline=True))


def vectorised(function: F) -> F:
    """As `compiled`, but sums may be reordered, which lets them use vector instructions."""
    return cast(F, _Lazy(function, fastmath={"reassoc", "contract"}))
