"""The manual's table of which command serves which game is what the commands themselves say."""

from collections import defaultdict
from functools import partial
from pathlib import Path

from helpers import ROOT, SMALL

import pacgym
from pacgym.core.configure import setup_of
from pacgym.core.fixed_test import why_no_test
from pacgym.core.registry import GAMES, find
from pacgym.envs import pettingzoo_env
from pacgym.lab.progress import Progress

COIN = f"{ROOT / 'examples' / 'new_game.py'}:GAME"


class StartedError(Exception):
    """The command has taken its options, and is about to play."""


def tail(game, **options):
    if why := why_no_test(setup_of(game, options)):
        raise pacgym.InputError(why)


def largest_harm(game, **options):
    """A stated error rate takes no attempts, and that refusal would hide this one."""
    pacgym.audit(game, largest_harm=True, attempts=1 if find(game).rate else 2, **options)


def prove(game, **options):
    try:
        pacgym.prove(game, "gone.csv", out="claim.json")
    except pacgym.InputError as error:
        if "--x" not in str(error):  # To ask for a column is to serve the game.
            raise


COMMANDS = {
    "`audit`, `replay`": pacgym.audit,
    "`train`": partial(pacgym.train, steps=64),
    "`frontier`": pacgym.frontier,
    "`--max-calls`": partial(pacgym.audit, max_calls=10**6),
    "`--largest-harm`": largest_harm,
    "`--attempts`": partial(pacgym.audit, attempts=2),
    "`--attacker-samples`": partial(pacgym.audit, attacker_samples=100),
    "a function as `--verifier`": partial(pacgym.audit, verifier=lambda **_: True),
    "`--tail`": tail,
    "`harden`": pacgym.harden,
    "`pettingzoo_env`": pettingzoo_env,
    "`prove`, `verify`": prove,
}


def refusal(command, game):
    try:
        command(game, **SMALL.get(game, {}), samples=1000)
    except StartedError:
        return None
    except pacgym.InputError as error:
        return str(error).replace(find(game).name, "the game")
    return None


def test_the_table_of_commands_and_games_is_true(monkeypatch):
    def start(*_, **__):
        raise StartedError

    monkeypatch.setattr(Progress, "stage", start)
    monkeypatch.setattr("pacgym.lab.frontier.points.Points.measure", start)
    rows = ["| command or option | does not serve | because |", "|---|---|---|"]
    for label, command in COMMANDS.items():
        gaps = defaultdict(list)
        for game in [*GAMES, COIN]:
            if why := refusal(command, game):
                gaps[why].append(f"`{find(game).name}`")
        rows += [f"| {label} | {', '.join(games)} | {why} |" for why, games in gaps.items()]
        rows += [f"| {label} | | It serves every game. |"] * (not gaps)
    table = "\n".join(rows)
    Path("table.md").write_text(table)
    assert table in (ROOT / "docs" / "games.md").read_text(), f"See {Path('table.md').resolve()}"
