"""Stored results as one HTML page, with figures for papers."""
