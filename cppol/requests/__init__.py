"""Whether to ask for labels, how many, and which rows."""
