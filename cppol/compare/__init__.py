"""Judges a candidate model on labeled rows that it was not trained on."""
