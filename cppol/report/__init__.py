"""The report: one HTML page that needs no other file and no network."""

from cppol.report.page import render

__all__ = ["render"]
