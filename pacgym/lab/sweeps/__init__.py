"""A grid of audits or frontiers, with one result file for each cell."""
