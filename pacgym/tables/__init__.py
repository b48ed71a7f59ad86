"""A user's file as named, typed columns. It knows no population."""
