"""Train a malicious prover."""
