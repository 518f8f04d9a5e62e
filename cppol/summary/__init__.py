"""Figures for a week or a month, from the labels of all its nights."""
