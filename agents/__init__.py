"""Malicious provers: scripted, searched and learned. None of them knows a particular game."""
