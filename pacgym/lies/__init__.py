"""The lie spaces that every game has, with or without a threat model."""
