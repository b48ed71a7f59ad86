"""The built-in games, one to a folder, and what they share."""
