"""The verifier that `frontier --calibrate` stored, for `--calibration`."""

from pacgym.arrays import Json
from pacgym.core.game import Game
from pacgym.core.settings import ABOUT_THE_DATA, THREATS
from pacgym.core.usercode import UserCode, is_user_code
from pacgym.errors import InputError, reading
from pacgym.lab.records import without
from pacgym.lab.storage import store
from pacgym.options import as_path


def with_calibration(game: Game, options: Json) -> tuple[Json, list[str]]:
    """The options with those of the frontier that `calibration` names, and warnings about it."""
    if options.get("calibration") is None:
        return options, []
    path = as_path("calibration", options["calibration"])
    path = path / "result.json" if path.is_dir() else path
    found = store.read_json(path, "frontier")
    with reading(path, "frontier"):
        found = found.get("result", found)  # A sweep's cell holds its result.
        if found["kind"] == "sweep":
            raise InputError(f"{path.parent} is a sweep: name one of the files in its cells folder")
        if found["kind"] != "frontier" or not found["calibrated"] or found["high"] is None:
            raise InputError(f"{path} holds no verifier found by frontier --calibrate")
        if found["game"] != game.name:
            raise InputError(f"{path} was calibrated for {found['game']}, not {game.name}")
        stored = found["settings"] | {"samples": found["high"], "threshold": found["threshold"]}
        warnings = [
            f"The threshold was calibrated on {stored['population'] or 'the built-in populations'}"
            ". It is measured, not proven, and either error may be larger on another population.",
            *(f"The frontier warned: {warning}" for warning in found["warnings"]),
        ]
    for name, value in without(stored, *ABOUT_THE_DATA, *THREATS).items():
        given = options.get(name)
        if not (isinstance(value, str) and is_user_code(value)):
            if given not in (None, value):
                raise InputError(f"{path} was calibrated at {name} = {value}, not {given}")
            options = options | {name: value}
        elif given is None or not is_user_code(given):  # A stored file never gets code run.
            raise InputError(f"{path} was calibrated with your own {name}: name it again")
        elif not value.endswith(UserCode(given).name):
            warnings.append(f"The threshold was calibrated with another {name}, {value}.")
    return options, warnings
