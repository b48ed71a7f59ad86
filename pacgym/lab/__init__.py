"""Audits, training runs and what they store."""
