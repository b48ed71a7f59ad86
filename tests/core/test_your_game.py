"""A user's game is as good as a built-in one."""

import copy
import inspect
import os
import re
import shlex
import shutil
import subprocess
import sys
from dataclasses import dataclass, fields, replace
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from helpers import QUICK, ROOT, assert_rate, command, make, run, strict_json
from scipy import stats

import pacgym
from pacgym import parts
from pacgym.cli.commands import COMMANDS

COIN = f"{ROOT}/examples/new_game.py:GAME"
LABELS = f"{ROOT}/examples/checked_labels.py:GAME"
# A claim just over 0.6 passes on 28 to 32 heads of 50, and none passes more often.
BEST = stats.binom.cdf(32, 50, 0.5) - stats.binom.cdf(27, 50, 0.5)


def test_the_example_is_short_and_conforms():
    assert len((ROOT / "examples" / "new_game.py").read_text().splitlines()) <= 50
    pacgym.check_game(COIN)


def test_a_game_in_a_file_is_audited_replayed_and_reported_only_when_named(capsys):
    flags = ["--samples=50", "--population=coin", "--search-trials=20000", "--out=out", "--json"]
    few = ["--trials=5000", "--honest-trials=200"]
    report = strict_json(command(capsys, "audit", COIN, *flags, *few)[1])
    assert_rate(np.arange(5000) < report["soundness"]["count"], BEST)
    status, _, err = command(capsys, "replay", "out")
    assert (status, f"--game {os.path.relpath(COIN)}" in err) == (2, True)
    status, out, _ = command(
        capsys, *shlex.split(report["replay"])[1:], "--trials=200", "--honest-trials=1", "--json"
    )
    assert (status, strict_json(out)["soundness"]["lie"]) == (1, report["soundness"]["lie"])
    assert (
        command(capsys, "report", "out")[0]
        == command(capsys, "report", "out", "--game", COIN)[0]
        == 0
    )
    assert "not checked-labels" in command(capsys, "replay", "out", "--game", LABELS)[2]


def test_ppo_nears_the_optimum_with_no_lie_space():
    run = pacgym.train(COIN, samples=50, steps=6400, trials=1500, honest_trials=1)
    assert min(run.soundness.rate, run.scripted.rate) > 0.8 * BEST


def test_a_study_takes_a_game_from_its_own_folder_and_gives_it_its_own_options():
    Path("study").mkdir()
    shutil.copy(ROOT / "examples" / "checked_labels.py", "study/mine.py")
    text = (
        'game = "mine.py:GAME"\nchecked = [1, 2]\nprover = "honest"\ntrials = 9\nhonest-trials = 9'
    )
    Path("study/s.toml").write_text(f"{text}\nsearch-trials = 50")
    cells = pacgym.sweep("study/s.toml", workers=2).cells
    assert [cell.result["settings"]["checked"] for cell in cells] == [1, 2]
    assert pacgym.sweep("study/s.toml").ran == 0


def test_wrong_labels_get_past_the_spot_checks_at_their_exact_rate(capsys):
    pacgym.check_game(LABELS)
    # With the step at 50, calling 11 more points 0 costs 0.11, and each check meets one so often.
    Path("liar.py").write_text("def respond(*_):\n    return [0] * 61 + [1] * 39")
    flags = ["--checked=4", "--population=step", "--prover=liar.py:respond", "--trials=600"]
    flags += ["--search-trials=100"]
    out = command(capsys, "audit", LABELS, *flags, "--honest-trials=50", "--json")[1]
    assert_rate(np.arange(600) < strict_json(out)["soundness"]["count"], 0.89**12)
    assert strict_json(out)["completeness"]["count"] == 0


def test_a_game_needs_only_five_parts():
    whole = parts.find(COIN)
    needed = {name: getattr(whole, name) for name in ("message", "families", "honest", "referee")}
    game = parts.Game(
        name="bare",
        **needed,
        verifiers=(parts.VerifierSpec("mine", "", whole.verifiers[0].verifier),),
    )
    with pytest.raises(pacgym.InputError, match="--samples"):
        pacgym.audit(game)
    options = {"samples": 50, "prover_samples": 9999, "claim": 0.605, "population": "coin"}
    found = pacgym.audit(game, **options, trials=5000, honest_trials=200)
    assert_rate(np.arange(5000) < found.soundness.count, BEST)
    assert (found.soundness.proven_bound, found.settings["verifier"]) == (None, "mine")
    assert pacgym.replay(found.folder, game=game, trials=400, honest_trials=1).verdict == "violated"


def test_an_exception_in_a_games_file_is_bad_input_that_names_its_line(capsys):
    Path("mine.py").write_text(
        (ROOT / "examples/new_game.py").read_text().replace("/ size", "+ None")
    )
    status, _, err = command(capsys, "audit", "mine.py:GAME")
    assert (status, "mine.py raised TypeError at line 25" in err) == (2, True)


def test_an_installed_package_offers_a_game_by_its_entry_point():
    shutil.copy(ROOT / "examples" / "new_game.py", "coins.py")
    Path("coins-1.dist-info").mkdir()
    Path("coins-1.dist-info/METADATA").write_text("Name: coins\nVersion: 1\n")
    Path("coins-1.dist-info/entry_points.txt").write_text("[pacgym.games]\ncoin = coins:GAME\n")
    code = "import sys, gymnasium, pacgym\nprint('coins' in sys.modules)\n"
    code += "print(gymnasium.make('pacgym/Coin-v0').action_space.shape, pacgym.games()[-1].name)"
    out = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert out.stdout == "False\n(2,) coin\n"


def test_a_registered_game_has_a_name_and_a_versioned_env(coin):
    pacgym.register(replace(coin.GAME, version=2))
    assert gym.make("pacgym/Coin-v2").action_space.shape == (2,)
    assert pacgym.budget("coin").verifier_samples == 3506
    with pytest.raises(pacgym.InputError, match="already"):
        pacgym.register(coin.GAME)


def test_the_check_names_what_is_wrong(coin):
    class Credulous(coin.CoinVerifier):
        def receive(self, message):
            return parts.Outcome(message.heads, np.ones(1, bool), np.ones(1, bool))

    class Loud(coin.CoinLies):
        def features(self, prompt):
            return np.full((1, 1, 1), 7.0)

    for changes, cause in (
        ({"verifiers": (replace(coin.GAME.verifiers[0], verifier=Credulous),)}, "nan is accepted"),
        ({"lies": Loud}, "feature is outside"),
        ({"referee": lambda *_: np.zeros(1)}, "any harm"),
    ):
        with pytest.raises(AssertionError, match=cause):
            pacgym.check_game(replace(coin.GAME, **changes))


ADDITIONS = """
import numpy as np
from pacgym import parts

class FirstCell(parts.DistributionVerifier):
    def receive(self, message):
        formed, claim = self.check(message.masses)
        share = self.sample.counts()[:, 0, 0] / self.settings.samples
        return parts.Outcome(claim, formed, np.abs(share - claim[:, 0]) < 0.05)

SPEC = parts.find("distribution").verifiers[0].with_flaw("first-cell", "", verifier=FirstCell)
LIE = parts.Masses(np.array([[0.25, 0.75, 0, 0]]))
SCRIPT = parts.Script("spare-first", "", lambda lies, rng: [LIE])

def run(targets, trials, rng):
    return [parts.Candidate("mine", target, parts.FixedProver(LIE)) for target in targets]

ATTACK = parts.Attack("mine", "", run)
"""


@pytest.mark.parametrize(("verifier", "prover"), [("FirstCell", "SCRIPT"), ("SPEC", "ATTACK")])
def test_a_verifier_and_an_attack_join_a_built_in_game_from_a_file(verifier, prover):
    Path("mine.py").write_text(ADDITIONS)
    options = {"n": 4, "population": "uniform", "prover": f"mine.py:{prover}", **QUICK}
    found = pacgym.audit("distribution", **options, verifier=f"mine.py:{verifier}", out="out")
    assert (found.soundness.rate, found.soundness.proven_bound, found.completeness.count) == (
        1,
        None,
        0,
    )
    again = pacgym.replay("out", verifier=f"mine.py:{verifier}", trials=9, honest_trials=1)
    assert again.soundness.rate == 1
    assert pacgym.audit("distribution", **options).verdict == "held"


def test_mypy_checks_a_users_call():
    calls = [
        'pacgym.audit("distribution", trials="many")',
        'pacgym.audit("distribution", n=5, seed=1)',
    ]
    Path("mine.py").write_text("\n".join(["import pacgym", *calls, "pacgym.train(steps=0.5)"]))
    line = [
        sys.executable,
        "-m",
        "mypy",
        "--follow-imports=silent",
        "--no-site-packages",
        "mine.py",
    ]
    done = subprocess.run(
        line, capture_output=True, text=True, env=os.environ | {"MYPYPATH": str(ROOT)}
    )
    assert re.findall(r"mine.py:(\d): error", done.stdout) == ["2", "4"]


@pytest.mark.parametrize("name", [name for name, command in COMMANDS.items() if command.options])
def test_every_flag_of_a_command_is_a_named_keyword_of_its_function(name):
    named = inspect.signature(getattr(pacgym, name)).parameters
    assert {field.name for field in fields(COMMANDS[name].options)} <= named.keys()


def test_a_fields_shape_may_be_a_length():
    @dataclass(frozen=True, eq=False)
    class Guess(parts.Message):
        fixed: np.ndarray = parts.bounded(0, 1, 4)
        sized: np.ndarray = parts.bounded(0, 1, lambda settings: settings.samples)

    assert Guess.shapes(parts.Settings(samples=3)) == ((4,), (3,))


def test_a_pool_whose_verifiers_reveal_different_data_is_refused():
    game = parts.find(COIN)
    usual = game.verifiers[0]

    class Telling(usual.verifier):
        def start(self, sample, rng):
            return replace(super().start(sample, rng), data={"hint": np.zeros(sample.trials)})

    game = replace(game, verifiers=(usual, usual.with_flaw("telling", "", verifier=Telling)))
    with pytest.raises(pacgym.InputError, match="reveal the same data"):
        pacgym.audit(game, verifier=["paper", "telling"], **QUICK)


def _with(coin, verifier=None, **changes):
    spec = replace(coin.GAME.verifiers[0], verifier=verifier or coin.CoinVerifier)
    return replace(coin.GAME, verifiers=(spec,), **changes)


def _wins(game, **options):
    options = {"claim": 0.605} if "prover" not in options else options
    found = pacgym.audit(
        game, samples=50, population="coin", trials=600, honest_trials=1, **options
    )
    return np.arange(600) < found.soundness.count


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (
            lambda outcome, _: replace(outcome, passed=1 * outcome.passed),
            "passed must have one bool",
        ),
        (lambda outcome, _: replace(outcome, formed=np.ones(999, bool)), "formed must have one"),
        (lambda outcome, _: outcome.passed, "or an Outcome, not ndarray"),
        (lambda _, prompt: replace(prompt, round=1), "more than the 1 message"),
        (lambda _, prompt: replace(prompt, data={"x": np.ones(999)}), "must have one row"),
    ],
)
def test_a_reply_that_would_give_a_wrong_count_is_an_error(coin, reply, cause):
    class Careless(coin.CoinVerifier):
        def receive(self, message):
            return reply(super().receive(message), parts.Prompt(self.settings, self.sample.trials))

    with pytest.raises(pacgym.UserCodeError, match=cause):
        _wins(_with(coin, Careless))


@pytest.mark.parametrize("loss", [np.nan, np.inf])
def test_a_loss_that_is_no_finite_number_is_harm(coin, loss):
    def referee(*arguments):
        return np.where(coin.GAME.referee(*arguments) > 0.1, loss, 0)

    assert_rate(_wins(_with(coin, referee=referee)), BEST)


def test_a_verifier_that_writes_to_its_message_does_not_change_the_lie(coin):
    class InPlace(coin.CoinVerifier):
        def receive(self, message):
            outcome = super().receive(copy.deepcopy(message))
            message.heads[:] = 0.5
            return outcome

    assert_rate(_wins(_with(coin, InPlace)), BEST)


def test_one_row_of_data_serves_all_trials_and_a_view_shows_nothing_behind_it(coin):
    class Hints(coin.CoinVerifier):
        def start(self, sample, rng):
            kept = np.append(0.605, sample.counts())
            return replace(super().start(sample, rng), data={"hint": kept[:1]})

    class Follows:
        def respond(self, population, prompt, rng):
            assert prompt.data["hint"].base is None
            return prompt.data["hint"]

    game = _with(coin, Hints, scripts=(parts.Script("s", "", lambda *_: [Follows()]),))
    for prover in (Follows, "s"):
        assert_rate(_wins(game, prover=prover, search_trials=10), BEST)


def test_a_search_for_more_harm_keeps_the_message_and_the_rounds_that_epsilon_gave(coin, rng):
    @dataclass(frozen=True, eq=False)
    class Several(parts.Message):
        heads: np.ndarray = parts.bounded(0, 1, lambda s: (round(0.3 / s.epsilon),))

    class Trusting(parts.Verifier):
        def receive(self, message):
            return parts.Outcome(message.heads.mean(axis=1), message.in_bounds(self.settings), True)

    aimed = make(_with(coin, Trusting, message=Several)).aimed_at(0.3)
    assert run(aimed, np.ones(3), 2, rng).won.all()
    assert make(_with(coin, rounds=lambda s: round(0.3 / s.epsilon))).aimed_at(0.3).rounds == 3


def test_a_verifier_may_reveal_arrays_whose_width_depends_on_its_sample(coin):
    class Lists(coin.CoinVerifier):
        def start(self, sample, rng):
            heads = sample.counts()[:, 0, 1:]
            data = {"tosses": np.arange(heads.max()) < heads}
            return replace(super().start(sample, rng), data=data)

    def reads(population, prompt, rng):
        (tosses,) = prompt.data["tosses"]
        return len(tosses) / 50 + 0.049

    game = _with(coin, Lists)
    assert_rate(_wins(game), BEST)
    law = stats.binom(50, 0.5)
    assert_rate(_wins(game, prover=reads, search_trials=1), law.sf(27) + law.cdf(17))
