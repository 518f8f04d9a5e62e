"""Backtests: a labeled table's rows, run night by night through a monitor with a simulated team."""
