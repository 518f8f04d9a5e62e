"""Nightly bounds on a classifier's novel traffic and accuracy."""
