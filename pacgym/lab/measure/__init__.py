"""Counts on fresh trials, and the verdicts and warnings that follow from them."""
