"""Backtests: simulated nights from a labeled table, with a simulated labeling team."""
