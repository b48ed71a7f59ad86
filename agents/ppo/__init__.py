"""The learned prover."""
