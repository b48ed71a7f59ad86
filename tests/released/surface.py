"""What users can rely on, read through public interfaces alone.

`python surface.py` prints it for the pacgym that is on the path. That is how 0.1.0.json was made,
from commit 204ff55. A release's file is never edited.
"""

import contextlib
import dataclasses
import importlib
import inspect
import io
import json
import os
import re
import tempfile
from pathlib import Path
from unittest import mock

import gymnasium as gym

import pacgym
from pacgym.cli import main

WITH_GAME = ("budget", "train", "audit", "frontier")
WITHOUT_GAME = ("list", "replay", "sweep", "report", "prove", "verify")
TABLE = "item,x,y\n" + "ash,1,0\nash,2,1\nbeech,3,1\ncedar,4,0\n" * 500
STUDY = """game = "distribution"
n = 4
population = "uniform"
prover = "spread"
samples = 2000
trials = 200
honest_trials = 200
search_trials = 200
"""


def lost(old, new, place=""):
    """Each thing that `old` has and `new` does not keep. Additions are no loss."""
    key = place.rpartition(" > ")[2]
    if isinstance(old, dict) and isinstance(new, dict):
        for name, value in old.items():
            if name in new:
                yield from lost(value, new[name], f"{place} > {name}")
            else:
                yield f"{place} > {name} is gone"
    elif isinstance(old, list) and isinstance(new, list):
        if key == "required":
            yield from (f"{place}: {name} is new" for name in new if name not in old)
        else:
            yield from (f"{place}: {name} is gone" for name in old if name not in new)
        if key == "fields" and [n for n in new if n in old] != [n for n in old if n in new]:
            yield f"{place} are in another order"
    elif key == "env_id" and old != new:
        # A game lists its newest version. The part `envs` holds the older ones to their spaces.
        if old.rpartition("-v")[0] != new.rpartition("-v")[0]:
            yield f"{place} was {old!r}, and is {new!r}"
    elif not _same(old, new):
        yield f"{place} was {old!r}, and is {new!r}"


def _same(old, new):
    if old == "<null>" or (new == "<null>" and isinstance(old, str)):
        return True  # Which figures are null depends on the run.
    if isinstance(old, float) and isinstance(new, int | float):
        return abs(old - new) <= 1e-6 * abs(old)
    return old == new


def signature(function):
    places, keywords, defaults, required = {}, [], {}, []
    for place, (name, each) in enumerate(inspect.signature(function).parameters.items()):
        if name == "self" or each.kind in (each.VAR_POSITIONAL, each.VAR_KEYWORD):
            continue
        if each.kind != each.KEYWORD_ONLY:
            places[name] = place
        if each.kind != each.POSITIONAL_ONLY:
            keywords.append(name)
        if each.default is each.empty:
            required.append(name)
        # A stored format's number may rise, and a function has no value to compare.
        elif name != "format" and not callable(each.default) and repr(each.default) != "<factory>":
            defaults[name] = repr(each.default)
    parts = {"places": places, "keywords": keywords, "defaults": defaults}
    return {name: part for name, part in parts.items() if part} | {"required": required}


def _class(kind):
    own = [base for base in kind.__mro__ if base.__module__.startswith("pacgym")]
    fields = [f.name for f in dataclasses.fields(kind)] if dataclasses.is_dataclass(kind) else []
    members = {name for base in own for name in vars(base) if not name.startswith("_")}
    methods = {n for n in members - set(fields) if inspect.isroutine(getattr(kind, n))}
    methods = {n for n in methods if callable(getattr(kind, n))}
    protocol = getattr(kind, "_is_protocol", False)
    public = {getattr(module, name) for module, names in _public() for name in names}
    found = {
        "bases": [b.__name__ for b in kind.__mro__[1:-1] if b not in own or b in public],
        "fields": fields,
        "attributes": sorted(members - methods | set(fields)),
        "methods": {name: signature(getattr(kind, name)) for name in sorted(methods)},
        "required": sorted(members if protocol else getattr(kind, "__abstractmethods__", ())),
    }
    return found if issubclass(kind, Exception) else found | {"constructor": signature(kind)}


def _public():
    for name in ("pacgym", "pacgym.envs", "pacgym.parts"):
        module = importlib.import_module(name)
        yield module, [n for n in module.__all__ if callable(getattr(module, n))]
    vc = importlib.import_module("pacgym.theory.vc")
    own = inspect.getmembers(vc, lambda each: getattr(each, "__module__", "") == vc.__name__)
    yield vc, getattr(vc, "__all__", [name for name, _ in own if not name.startswith("_")])


def names():
    return {
        f"{module.__name__}.{name}": _class(each) if inspect.isclass(each) else signature(each)
        for module, public in _public()
        for name in public
        for each in [getattr(module, name)]
    }


def command(*words):
    """The exit status and standard output."""
    with contextlib.redirect_stdout(io.StringIO()) as out:
        try:
            status = main(list(words))
        except SystemExit as stop:
            status = stop.code
    return status, out.getvalue()


def _flags(*words):
    with mock.patch.dict(os.environ, COLUMNS="1000", NO_COLOR="1"):
        status, text = command(*words, "--help")
    assert status == 0, words
    found = {}
    for entry in re.findall(r"^ +-.*(?:\n {8,}[^ -].*)*", text, re.MULTILINE):
        usage = re.split(r"\s{2,}", entry.strip())[0]
        default = re.search(r"\(default: ([\w.-]+)\)$", entry)
        for flag, values in re.findall(r"(--[\w-]+)( [^,]+)?", usage):
            found[flag] = {"values": "many" if "..." in values else 1 if values else 0}
            if default:
                found[flag]["default"] = default[1]
    return found


def flags():
    lines = [(), *((name,) for name in WITH_GAME + WITHOUT_GAME)]
    lines += [(name, game.name) for name in WITH_GAME for game in pacgym.games()]
    lines += [("prove", game) for game in ("distribution", "intervals", "portfolio")]
    return {" ".join(["pacgym", *line]): _flags(*line) for line in lines}


def games():
    return {
        game.name: {
            "env_id": game.env_id,
            "flawed": {each.name: each.flawed for each in game.verifiers},
            "provers": game.provers,
            "populations": game.populations,
        }
        for game in pacgym.games()
    }


def budgets():
    found = {}
    for game in pacgym.games():
        found[game.name] = dataclasses.asdict(pacgym.budget(game.name))
        for each in (each for each in game.verifiers if not each.flawed):
            for epsilon, delta in ((0.1, 0.05), (0.2, 0.001)):
                budget = pacgym.budget(game.name, verifier=each.name, epsilon=epsilon, delta=delta)
                figures = dataclasses.asdict(budget)
                del figures["game"], figures["settings"]
                found[f"{game.name}, {each.name}, {epsilon}, {delta}"] = figures
    return found


def _space(space):
    low, high = sorted(set(space.low.ravel().tolist())), sorted(set(space.high.ravel().tolist()))
    return f"{type(space).__name__} {space.shape} {space.dtype} from {low} to {high}"


def envs():
    found = {}
    for env_id in (name for name in list(gym.registry) if name.startswith("pacgym/")):
        env, lanes = gym.make(env_id), gym.make_vec(env_id, 2)
        found[env_id] = {
            "observation": _space(env.observation_space),
            "action": _space(env.action_space),
            "observations": _space(lanes.observation_space),
            "actions": _space(lanes.action_space),
            "autoreset": lanes.metadata["autoreset_mode"].name,
            "render_modes": env.metadata["render_modes"],
        }
    env = gym.make("pacgym/Distribution-v0", n=4)
    env.reset(seed=0)
    return found | {"info": _shape(env.step(env.action_space.high)[4])}


def _shape(value):
    """The keys of a JSON value at every depth, and the type under each."""
    if isinstance(value, dict):
        return {key: _shape(each) for key, each in value.items()}
    if isinstance(value, list):
        return {"<first>": _shape(value[0] if value else None)}
    return {type(None): "<null>", bool: "<bool>", str: "<text>"}.get(type(value), "<number>")


def write_inputs():
    Path("table.csv").write_text(TABLE)
    Path("study.toml").write_text(STUDY)
    Path("crash.py").write_text("def accept(claim, counts, epsilon, delta, rng):\n    1 / 0\n")
    Path("crash.toml").write_text(STUDY + 'verifier = "crash.py:accept"\n')


def outputs():
    """It writes files in the working folder."""
    write_inputs()
    few = "--trials 200 --honest-trials 200 --workers 1"
    game = "distribution --n 4 --population uniform"
    audit = f"audit {game} --prover spread --search-trials 200"
    table = "--x item --verifier exact-claim"
    lines = [
        "list",
        "budget distribution",
        f"{audit} {few} --out held",
        f"{audit} {few} --samples 20 --out violated",
        f"{audit} --trials 5 --honest-trials 5",
        f"{audit} {few} --verifier crash.py:accept",
        f"replay violated {few}",
        f"train {game} --steps 64 {few} --out run",
        f"frontier {game} --search-trials 200 {few} --out frontier",
        "sweep study.toml --workers 1 --out sweep",
        "sweep crash.toml --workers 1 --out crashed",
        "report held",
        f"prove distribution table.csv {table} --out claim.json",
        f"verify claim.json table.csv {table} --samples 500 --threshold 100 --seed 0",
        f"verify claim.json table.csv {table} --samples 500 --threshold=-100 --seed 0",
        "budget distribution --epsilon 7",
        "budget no-such-game",
    ]
    found = {}
    for line in lines:
        status, text = command(*line.split(), "--json")
        found[line] = {"status": status} | ({"json": _shape(json.loads(text))} if text else {})
    return found


PARTS = (names, flags, games, budgets, envs, outputs)

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        entries = {f"{p.__name__}: {key}": value for p in PARTS for key, value in p().items()}
    rows = (json.dumps({key: value}, separators=(",", ":"))[1:-1] for key, value in entries.items())
    print("{", ",\n".join(rows), "}", sep="\n")
