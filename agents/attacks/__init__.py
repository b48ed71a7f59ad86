"""The attacks, one to a file."""
