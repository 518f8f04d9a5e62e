"""What the labeling team said, and what now counts."""
