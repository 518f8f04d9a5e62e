"""What goes out to the labeling team, and what comes back."""
