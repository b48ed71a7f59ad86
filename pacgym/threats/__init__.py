"""Trials from start to end. Each threat model is a wrapper around the match of any game."""
