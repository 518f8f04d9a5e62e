"""Nightly bounds on a classifier's novel traffic and accuracy."""

from importlib import import_module
from typing import TYPE_CHECKING

from cppol import errors

__all__ = ["Monitor", "Predictor", "errors"]

if TYPE_CHECKING:
    from cppol.monitor import Monitor
    from cppol.predictor import Predictor
else:

    def __getattr__(name: str) -> object:
        """At first use, so that a serving process imports only NumPy."""
        if name not in __all__:
            raise AttributeError(f"module 'cppol' has no attribute {name!r}")
        return getattr(import_module(f"cppol.{name.lower()}"), name)
