"""Pure mathematics: testers, bounds, confidence intervals and ERM. It knows no game."""
