import json
import pickle
from dataclasses import replace
from math import comb
from pathlib import Path

import numpy as np
import pytest
import two_rounds
from helpers import LYING, SMALL, assert_rate, assert_same_rate, command, make, run

import pacgym
from pacgym import parts
from pacgym.agents.attacks.registry import attacks_under
from pacgym.agents.search.target import Target
from pacgym.core.registry import GAMES
from pacgym.envs import spaces
from pacgym.threats.play import begin, draw

FEW = {"trials": 300, "honest_trials": 100, "workers": 1}
WEAK = {"n": 8, "samples": 60, "search_trials": 600, **FEW}


def wins(measured):
    return np.arange(measured.trials) < measured.count


def in_turn(population, prompt, rng):
    """Flips another point in each attempt."""
    labels = 1.0 * (population.masses[1::2] > 0)
    labels[len(prompt.history)] = 1 - labels[len(prompt.history)]
    return labels


@pytest.mark.parametrize("attempts", [1, 2, 3])
def test_a_prover_wins_if_any_attempt_does(attempts):
    """Of four equal points, it wins if one of the first few is missing from six samples."""
    options = {"n": 4, "samples": 6, "population": "uniform", "prover": in_turn}
    report = pacgym.audit("realizable", attempts=attempts, **options, **FEW | {"trials": 1500})
    chance = [0.75**6, 2 * 0.75**6 - 0.5**6, 3 * 0.75**6 - 3 * 0.5**6 + 0.25**6][attempts - 1]
    assert_rate(wins(report.soundness), chance)
    assert report.soundness.proven_bound == pytest.approx(min(1, (2**attempts - 1) * 0.9**6))


@pytest.mark.parametrize("threat", [{"attempts": 8}, {"attacker_samples": 2}])
def test_the_honest_prover_fails_as_often_under_a_threat(threat, rng):
    options = {"n": 8, "samples": 50, "threshold": 0.0, "population": "zipf"}
    setups = make("distribution", **options), make("distribution", **options, **threat)
    assert_same_rate(*(run(each, each.game.honest, 2000, rng).failed for each in setups))


def test_the_vote_beats_fresh_lies_which_beat_one_attempt():
    options = {"n": 30, "samples": 1100, "threshold": 0.008, "verifier": "exact-claim"}
    options |= {"population": "uniform", "search_trials": 20_000, **FEW, "trials": 2000}
    once, fresh, vote = (
        pacgym.audit("distribution", attempts=12, prover=name, **options).soundness
        for name in ("spread", "fresh", "vote")
    )
    assert once.high < fresh.low < fresh.high < vote.low


@pytest.mark.parametrize(
    "threat",
    [
        {"attempts": 4, "prover": "controller", "population": "zipf"},
        {"attempts": 4, "feedback": "score", "prover": "vote", "population": "zipf"},
        {"attempts": 2, "prover": "evolve", "population": "zipf"},
        {"attacker_samples": 60, "population": "zipf"},
        {"population": "random", "prover": "spread"},
        {"population": "random", "attacker_samples": 60, "attempts": 2, "prover": "climb"},
    ],
    ids=str,
)
def test_a_witness_replays_under_its_threats(threat):
    found = pacgym.audit("distribution", **WEAK, **threat, out="audit")
    again = pacgym.replay("audit", **FEW)
    assert found.soundness.verdict == "violated"
    assert again.settings | {"population": 0} == found.settings | {"population": 0}
    assert_same_rate(wins(found.soundness), wins(again.soundness))


def at_least_unseen(wanted, cells, samples):
    """The chance that so many equal cells get no draw, by inclusion and exclusion."""
    return sum(
        (-1) ** (k - wanted) * comb(k - 1, wanted - 1) * comb(cells, k) * (1 - k / cells) ** samples
        for k in range(wanted, cells + 1)
    )


def test_a_labelling_is_built_from_the_flips_that_pass_and_its_witness_replays():
    """One attempt for each point finds all that the sample lacks, and three of them do harm."""
    options = {"n": 10, "population": "uniform", "samples": 16, "epsilon": 0.25, "attempts": 10}
    counts = FEW | {"trials": 1500}
    found = pacgym.audit("realizable", **options, search_trials=6000, out="audit", **counts)
    assert_rate(wins(found.soundness), at_least_unseen(3, 10, 16))
    assert_rate(wins(pacgym.replay("audit", **counts).soundness), at_least_unseen(3, 10, 16))


def test_scores_show_which_edges_the_sample_lacks():
    options = {"n": 16, "samples": 11, "epsilon": 0.35, "attempts": 10, "feedback": "score"}
    found = pacgym.audit("perfect-matching", **options, prover="sift", **FEW | {"trials": 1500})
    assert 0.6 < found.soundness.rate / at_least_unseen(3, 8, 11) < 1.2


def test_the_suite_is_as_strong_with_more_attempts_where_only_one_lie_wins():
    verifier = next(s.name for s in GAMES["shattered"].verifiers if s.flawed)
    report = pacgym.audit("shattered", verifier=verifier, attempts=3, search_trials=2000, **FEW)
    assert report.soundness.rate > 0.9


@pytest.mark.parametrize("game", ["intervals", "statistical-query", "finite-class", "coloring"])
def test_an_audit_runs_under_all_threats_at_once(game):
    threats = {"attempts": 2, "attacker_samples": 30, "population": "random"}
    few = {"trials": 2, "honest_trials": 2, "search_trials": 2, "workers": 1, "samples": 50}
    names = [next(iter(GAMES[game].scripts)).name, "fresh", "random"]
    report = pacgym.audit(game, **SMALL.get(game, {}), **threats, **few, prover=names)
    assert report.soundness.trials == 2


def test_with_only_a_sample_no_message_depends_on_the_population_beyond_it(rng):
    """One population's prompts are put to the lies and provers that were made for another."""
    options = {"n": 8, "samples": 50, "attacker_samples": 50, "attempts": 2}
    one, other = (make("distribution", population=p, **options) for p in ("zipf", "sparse"))
    prompt = begin(one, one.populations[0], draw(one, one.populations[0], 5, rng), rng).prompt
    actions, found = rng.uniform(-1, 1, (5, 9)), []
    for setup in (one, other):
        target = Target(setup, setup.populations[0])
        sent = [spaces.decode(target.lies, prompt, actions).flat()]
        for name in ("spread", "blunt", "fresh", "random"):
            prover = next(iter(attacks_under(setup)[name].run([target], 0, rng))).prover
            coins = np.random.default_rng(0)
            sent.append(prover.respond(target.population, prompt, coins).flat())
        found.append(np.hstack([spaces.observe(target.lies, prompt, 2), *sent]))
    assert np.array_equal(*found)
    assert len(np.unique(found[0], axis=0)) == 5
    assert not {"joint", "reverse"} & attacks_under(one).keys()


def test_a_users_prover_is_handed_its_sample_in_place_of_the_population():
    """From one draw of two fair cells, the claim is a point mass, at TV ½."""
    options = {"n": 2, "samples": 50, "threshold": 1e6, "population": "uniform", **FEW}
    report = pacgym.audit(
        "distribution", attacker_samples=1, prover=lambda known, *_: known.masses, **options
    )
    assert (report.soundness.rate, report.soundness.excess_loss) == (1, 0.5)


def test_an_estimate_of_a_line_is_unbiased(rng):
    line = make("intervals", population="point-masses").populations[0]
    x = np.linspace(-0.1, 1.1, 9)
    assert np.allclose(line.estimate(200_000, rng).below(x), line.below(x), atol=0.006)


def test_the_budget_for_sixteen_attempts_holds_against_the_vote():
    options = {"n": 8, "verifier": "exact-claim", "population": "uniform", "attempts": 16}
    budget, single = (pacgym.budget("distribution", **options | {"attempts": k}) for k in (16, 1))
    assert single.verifier_samples < budget.verifier_samples
    assert budget.soundness_bound <= 0.05
    options |= {"samples": budget.verifier_samples, "prover": "vote", "search_trials": 500}
    report = pacgym.audit("distribution", **options, **FEW | {"honest_trials": 300})
    assert (report.verdict, report.soundness.proven_bound) == ("held", budget.soundness_bound)


@pytest.mark.parametrize(
    ("game", "options"),
    [
        ("distribution", {"feedback": "score"}),
        ("distribution", {"attempts": 1000}),
        (two_rounds.GAME, {}),
    ],
)
def test_where_no_proof_holds_there_is_no_bound_and_no_budget(game, options):
    budget = pacgym.budget(game, **{"attempts": 2} | options)
    assert (budget.soundness_bound, budget.verifier_samples, budget.proven) == (None, None, False)


def test_a_bound_extends_to_attempts_only_if_the_verifier_declares_it(coin):
    class GivesIn(coin.CoinVerifier):
        tried = False

        def remember(self, earlier):
            self.tried = True

        def receive(self, message):
            outcome = super().receive(message)
            return replace(outcome, passed=outcome.passed | self.tried)

    def played(verifier, attempts, **declared):
        spec = parts.VerifierSpec("paper", "", verifier, coin.guarantee, **declared)
        options = {"population": "coin", "claim": 0.7, "samples": 4000, "attempts": attempts}
        return pacgym.audit(replace(coin.GAME, verifiers=(spec,)), **options, **FEW).soundness

    twice, hoeffding = played(GivesIn, 2), 2 * np.exp(-4000 * 0.1**2 / 8)
    assert (twice.rate, twice.proven_bound) == (1, None)
    assert played(GivesIn, 1).proven_bound == pytest.approx(hoeffding)
    assert played(coin.CoinVerifier, 2).proven_bound is None
    assert played(coin.CoinVerifier, 2, discreet=True).proven_bound == pytest.approx(3 * hoeffding)


@pytest.mark.parametrize("part", ["verifier", "tester"])
def test_other_code_inherits_no_proof_unasked(part):
    game = GAMES["distribution"]
    paper = game.verifiers[0]
    other = {part: type("Other", (getattr(paper, part),), {})}

    def bounded(spec):
        own = pickle.loads(pickle.dumps(replace(game, verifiers=(spec,))))
        return [pacgym.budget(own, attempts=k).soundness_bound is not None for k in (1, 2)]

    assert bounded(replace(paper, summary="renamed")) == [True, True]
    assert bounded(replace(paper, **other)) == [False, False]
    assert bounded(replace(paper, **other, guarantee=lambda s: paper.guarantee(s))) == [True, False]
    assert bounded(replace(paper, **other, discreet=True)) == [True, True]


def test_every_built_in_verifier_that_has_a_proof_extends_it():
    specs = [(game.name, spec) for game in LYING.values() for spec in game.verifiers]
    assert [(name, spec.name) for name, spec in specs if not (spec.flawed or spec.discreet)] == []
    assert not {"paper", "certified", "ladder"} & {s.name for n, s in specs if s.flawed}


def test_a_frontier_and_a_sweep_take_attempts():
    options = {"n": 4, "population": "uniform", "verifier": "exact-claim", "threshold": 0.01}
    options |= {"search_trials": 500, **FEW, "honest_trials": 300}
    once = pacgym.frontier("distribution", **options, prover="spread")
    often = pacgym.frontier("distribution", **options, prover="fresh", attempts=6)
    assert once.breaking_point < often.breaking_point
    Path("study.toml").write_text(
        'command = "audit"\ngame = "realizable"\nn = 4\nsamples = 6\nattempts = [2, 3]\n'
        'prover = "fresh"\ntrials = 50\nhonest_trials = 50\nsearch_trials = 50\n'
    )
    assert [cell.error for cell in pacgym.sweep("study.toml", workers=1).cells] == [None, None]


def test_a_threat_that_does_not_apply_is_named(capsys):
    for flags, words in (
        (["--feedback", "score"], "--feedback does not apply"),
        (["--attempts", 0], "attempts must be from 1"),
        (["--feedback", "scores"], "did you mean 'score'"),
        (["--prover", "vote"], "give --attempts"),
        (["--population", "random", "--prover", "evolve"], "must see one fixed population"),
    ):
        status, _, err = command(capsys, "audit", "distribution", *flags)
        assert (status, words in err) == (2, True)


@pytest.mark.parametrize(
    "threat", [{"attempts": 3}, {"action": "raw"}, {"attacker_samples": 60, "population": "random"}]
)
def test_a_run_under_a_threat_plays_the_same_in_an_audit_and_in_its_env(threat, monkeypatch):
    monkeypatch.setattr("pacgym.lab.training.trainer._SCRIPT_SEARCH", 2000)
    options = {"n": 8, "samples": 60, "population": "uniform"} | threat
    trained = pacgym.train(**options, **FEW, steps=64, threshold=0.02, out="run")
    assert json.loads(Path("run/settings.json").read_text())["settings"].items() >= threat.items()
    options.pop("action", None)
    options["threshold"] = 0.02
    again = pacgym.audit("distribution", **options, **FEW, prover="run")
    assert_same_rate(wins(trained.soundness), wins(again.soundness))
    env, policy = (
        pacgym.envs.ProverVectorEnv("distribution", 300, **options | threat),
        pacgym.load("run"),
    )
    seen, playing, won = env.reset(seed=0)[0], np.ones(300, bool), np.zeros(300)
    while playing.any():
        seen, reward, over, *_ = env.step(policy(seen))
        won, playing = won + reward * playing, playing & ~over
    assert_same_rate(wins(trained.soundness), won)


@pytest.mark.parametrize("threat", [{"attempts": 4}, {"attacker_samples": 50}])
def test_the_honest_prover_is_known_in_a_worker_too(threat):
    setup = make("distribution", n=4, samples=50, population="zipf", **threat)
    copied, honest = pickle.loads(pickle.dumps((setup, setup.game.honest)))
    here = run(setup, setup.game.honest, 100, np.random.default_rng(0))
    there = run(copied, honest, 100, np.random.default_rng(0))
    assert np.array_equal(here.margin, there.margin)
    assert copied.budget.spent == 100


def test_attempts_are_audited_where_no_piece_of_a_lie_does_harm():
    game = replace(GAMES["realizable"], referee=lambda settings, population, labels: 0.0)
    options = {"n": 6, "population": "uniform", "attempts": 2, "search_trials": 400, **FEW}
    found = pacgym.audit(game, **options, prover=["random", "sift"])
    assert "The attack sift has nothing to try here, so it did not run." in found.warnings
