"""What several games use. It knows no particular game."""
