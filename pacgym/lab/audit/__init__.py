"""Attack a verifier, or replay a stored attack."""
