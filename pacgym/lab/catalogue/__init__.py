"""What games there are, and whether one conforms."""
