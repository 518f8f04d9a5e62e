"""Compiles a loop to machine code when it is first called, since numba is slow to import."""

from collections.abc import Callable
from functools import cache, wraps
from pickle import UnpicklingError
from typing import Any, TypeVar, cast

Loop = TypeVar("Loop", bound=Callable[..., Any])


def compiled(loop: Loop) -> Loop:
    """The loop takes arrays and numbers, checks no index, and runs without the interpreter's lock."""

    @cache
    def machine_code() -> Any:
        from numba import njit

        try:
            return njit(loop, nogil=True, cache=True)
        except RuntimeError:  # neither the install nor the user's cache folder can be written
            return njit(loop, nogil=True)

    @wraps(loop)
    def call(*arguments: Any) -> Any:
        try:
            return machine_code()(*arguments)
        except (EOFError, UnpicklingError):  # the saved code is damaged, as after a power cut
            machine_code.cache_clear()
            machine_code().recompile()  # this forgets what was saved
            return machine_code()(*arguments)

    return cast(Loop, call)
