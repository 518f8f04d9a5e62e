"""Pure decisions about a night: no file, clock or global random state."""
