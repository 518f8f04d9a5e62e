"""Whether a night is ok, undecided or a breach, and what to do next."""
