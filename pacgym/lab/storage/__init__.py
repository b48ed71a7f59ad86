"""The files that results are kept in."""
