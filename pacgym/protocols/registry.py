"""The games, by name."""

from pacgym.options import unknown
from pacgym.protocols import (
    distribution,
    finite_class,
    graphs,
    interval_learner,
    intervals,
    portfolio,
    realizable,
    shattered,
    statistical_query,
)
from pacgym.protocols.game import Game
from pacgym.protocols.graphs import perfect

GAMES = {
    game.name: game
    for game in (
        distribution.GAME,
        intervals.GAME,
        portfolio.GAME,
        statistical_query.GAME,
        graphs.MATCHING,
        graphs.COLORING,
        perfect.GAME,
        shattered.GAME,
        realizable.GAME,
        finite_class.GAME,
        interval_learner.GAME,
    )
}


def find(game: str | Game) -> Game:
    if isinstance(game, Game):
        return game
    if game not in GAMES:
        raise unknown("game", game, GAMES)
    return GAMES[game]
