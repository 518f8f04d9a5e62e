"""Finite-sample intervals from labeled samples."""
