"""The fewest samples at which a verifier withstands the attacks."""
