"""The user's labeled rows, and the thresholds that they set."""
