"""Threat models. Each is a wrapper around the match and the lies of any game."""
