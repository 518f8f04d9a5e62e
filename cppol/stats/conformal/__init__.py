"""Prediction sets, and guarantees for a whole batch of conformal p-values."""
