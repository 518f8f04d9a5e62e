"""What a file's columns mean: classes, probabilities, times and other values."""
