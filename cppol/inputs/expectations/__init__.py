"""The Great Expectations suite that each night's anchors and batch summaries go through."""

from cppol.inputs.expectations.run import check_night

__all__ = ["check_night"]
