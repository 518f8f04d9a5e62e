"""The order of a run, and which nights are stale."""
