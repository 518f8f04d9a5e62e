"""The checks of a night's data."""
