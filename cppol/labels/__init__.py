"""Sheets, the answers that come back, and the one table of labels."""
