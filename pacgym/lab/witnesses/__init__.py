"""A lie that was counted, stored so that it can be played again."""
