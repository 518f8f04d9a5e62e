"""Settings worked out from real files, for `cppol init --from`."""

from cppol.inputs.guess.settings import guess_settings

__all__ = ["guess_settings"]
