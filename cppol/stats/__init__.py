"""Arrays in, frozen results out. Needs only NumPy and SciPy. The names in `__all__` are the public ones.

They are imported at first use, so that a module that needs only NumPy does not wait for SciPy.
"""

from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from cppol.stats.public import *  # noqa: F403
else:

    def __getattr__(name: str) -> object:
        if name != "__all__" and (name.startswith("_") or find_spec(f"{__name__}.{name}")):
            raise AttributeError(name)
        return getattr(import_module(f"{__name__}.public"), name)

    def __dir__() -> list[str]:
        return list(import_module(f"{__name__}.public").__all__)
