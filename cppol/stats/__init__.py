"""Arrays in, frozen results out. Needs only NumPy and SciPy."""
