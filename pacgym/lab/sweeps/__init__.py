"""A grid of audits, frontiers or training runs, with one result file for each cell."""
