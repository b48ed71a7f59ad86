"""The games, by name."""

from pacgym.options import unknown
from pacgym.protocols import distribution, intervals
from pacgym.protocols.game import Game

GAMES = {game.name: game for game in (distribution.GAME, intervals.GAME)}


def find(game: str | Game) -> Game:
    if isinstance(game, Game):
        return game
    if game not in GAMES:
        raise unknown("game", game, GAMES)
    return GAMES[game]
