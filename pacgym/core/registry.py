"""The games, by name."""

from pacgym.core.game import Game
from pacgym.options import unknown

GAMES: dict[str, Game] = {}


def find(game: str | Game) -> Game:
    if isinstance(game, Game):
        return game
    if game not in GAMES:
        raise unknown("game", game, GAMES)
    return GAMES[game]
