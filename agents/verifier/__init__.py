"""Gradients through a verifier that blends: to attack it, and to harden it."""
