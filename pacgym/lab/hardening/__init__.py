"""Train a verifier against the attacks."""
