"""A night's bounds and estimates, from its counts and labels."""
