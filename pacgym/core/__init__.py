"""What every game is made of. It knows no particular game."""
