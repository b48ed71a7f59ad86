"""The verifier that `--verifier` names."""

from pacgym.core import hardened
from pacgym.core.checks import Check
from pacgym.core.game import Game, VerifierSpec
from pacgym.core.roles import Verifier
from pacgym.core.settings import Settings
from pacgym.core.testers import Test
from pacgym.core.usercode import UserCode, is_built_in, is_user_code
from pacgym.errors import InputError
from pacgym.options import unknown


def chosen_verifier(game: Game, settings: Settings, code: UserCode | None = None) -> VerifierSpec:
    """A user's tester, or a class of theirs, goes into the game's first verifier."""
    first = game.verifiers[0]
    if is_user_code(settings.verifier):
        own = (code or UserCode(settings.verifier)).target
        if isinstance(own, VerifierSpec):
            return own
        if not callable(own):
            raise InputError(f"--verifier must be one name or function here, not {own!r}")
        is_class = isinstance(own, type) and issubclass(own, Verifier | Test)
        return _with_class(game, own) if is_class else first
    specs = {Settings.verifier: first} | {spec.name: spec for spec in game.verifiers}
    if folder := hardened.folder_of(game, settings.verifier):
        return hardened.load(game, folder)[0]
    if settings.verifier not in specs:
        others = ["DIR"] * bool(game.hardened) + ["file.py:function"]
        raise unknown("verifier", settings.verifier, [*map(str, specs), *others])
    return specs[settings.verifier]


def _with_class(game: Game, own: type) -> VerifierSpec:
    first = game.verifiers[0]
    name = own.__name__
    if missing := sorted(getattr(own, "__abstractmethods__", ())):
        raise InputError(f"{name} must define {' and '.join(missing)}")
    if issubclass(own, Verifier):
        base = next(each for each in own.__mro__ if is_built_in(each))
        usual = getattr(first.verifier, "func", first.verifier)
        if is_built_in(usual) and isinstance(usual, type) and not issubclass(usual, base):
            raise InputError(f"{name} is a {base.__name__}, which cannot play {game.name}")
        return first.with_flaw(name, "your own", verifier=own)
    if issubclass(first.tester, Check) and not issubclass(own, Check):
        raise InputError(f"{game.name} uses no identity test, so {name} must be a Check")
    return first.with_flaw(name, "your own", tester=own)
