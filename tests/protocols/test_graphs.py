import itertools
import math
from pathlib import Path

import gymnasium as gym
import literal
import numpy as np
import pytest
from helpers import assert_rate, assert_same_law, assert_same_rate, make, run
from hypothesis import given
from hypothesis import strategies as st

import pacgym
from pacgym import Graph, InputError
from pacgym.core.registry import GAMES
from pacgym.core.setup import style_of
from pacgym.lies.chosen import lie_space
from pacgym.theory import graphs
from pacgym.theory.floors import birthday_floor

PAIRS = list(itertools.combinations(range(6), 2))
GRAPHS = st.lists(st.sampled_from(PAIRS), min_size=1, max_size=8, unique=True)


def largest_matchings(edges):
    every = [
        set(m)
        for r in (1, 2, 3)
        for m in itertools.combinations(edges, r)
        if len(set(sum(m, ()))) == 2 * r
    ]
    return [each for each in every if len(each) == len(every[-1])]


@given(GRAPHS, GRAPHS)
def test_the_matching_referee_agrees_with_brute_force(true, claimed):
    partner = graphs.maximum_matching(6, np.array(claimed))
    output = {(a, b) for a, b in enumerate(partner.tolist()) if a < b}
    assert output in largest_matchings(claimed)
    nearest = min(len(output ^ each) for each in largest_matchings(true))
    assert graphs.matching_loss(6, np.array(true), partner) == pytest.approx(nearest / 6)


@given(GRAPHS, st.lists(st.integers(1, 2), min_size=6, max_size=6))
def test_the_colouring_referee_agrees_with_brute_force(edges, colours):
    every, edges = np.array(list(itertools.product((1, 2, 3), repeat=6))), np.array(edges)
    proper = every[(every[:, edges[:, 0]] != every[:, edges[:, 1]]).all(axis=1)]
    minimal = np.array([each for each in proper if len(set(each)) == 2])
    assert (graphs.two_colouring(6, edges) is None) == (not len(minimal))
    if len(minimal):
        nearest = (minimal != colours).mean(axis=1).min()
        assert graphs.colouring_loss(6, edges, np.array(colours)) == pytest.approx(nearest)


@pytest.mark.parametrize(("game", "loss"), [("matching", 1), ("coloring", 0.5)])
def test_one_wrong_edge_breaks_the_printed_protocol_on_a_path(game, loss, rng):
    report = pacgym.audit(game, population="path", trials=200, honest_trials=200, search_trials=200)
    assert (report.soundness.rate, report.soundness.proven_bound) == (1, None)
    assert report.soundness.excess_loss == pytest.approx(loss)
    assert "leaves out 1 edge" in report.soundness.lie
    assert report.completeness.verdict == "held"
    with pytest.raises(InputError, match="component of 300"):
        make(game, population="path", verifier="bounded-components")


@pytest.mark.parametrize("game", ["matching", "coloring"])
def test_with_bounded_components_the_loss_is_within_its_bound(game, rng):
    setup = make(
        game,
        n=60,
        population="triplets",
        verifier="bounded-components",
        component=4,
        degree=2,
        threshold=1e9,
    )
    true, losses = {*map(tuple, setup.populations[0].edges.tolist())}, []
    for _ in range(150):
        claim = set(true)
        for _ in range(rng.integers(1, 4)):
            claim ^= {
                tuple(sorted(rng.choice(60, 2, replace=False).tolist())),
                sorted(true)[rng.integers(20)],
            }
        result = run(setup, sorted(claim), 1, rng)
        tv = 1 - len(true & claim) / max(len(true), len(claim))
        assert result.excess[0] <= 3 * 4 * 2 * tv / 2 + 1e-12
        losses.append(result.excess[0])
    assert max(losses) > 0.04
    assert setup.guarantee.test.distance == pytest.approx(2 * 0.1 / (3 * 4 * 2))


@pytest.mark.parametrize("game", ["matching", "coloring"])
def test_a_lie_and_the_honest_prover_fare_as_in_the_literal_protocol(game, rng):
    true, claim = [(0, 1), (1, 2), (3, 4), (4, 5)], [(4, 3), (0, 1), (2, 5), (1, 2)]
    setup = make(game, population=Graph("g", 6, true), samples=14, prover_samples=7, threshold=0.03)

    def accepts(claim):
        slots = [tuple(sorted(edge)) for edge in claim]
        draws = [slots.index(true[i]) if true[i] in slots else 9 for i in rng.integers(4, size=14)]
        return literal.identity_test(
            [(i < len(slots)) / len(slots) for i in range(10)], draws, 1, 0.03
        )

    assert_same_rate(run(setup, claim, 10_000, rng).accepted, [accepts(claim) for _ in range(2000)])
    honest = [accepts({true[i] for i in rng.integers(4, size=7)}) for _ in range(2000)]
    assert_same_rate(run(setup, setup.game.honest, 3000, rng).accepted, honest)


@pytest.mark.parametrize(
    "claim",
    [
        [],
        [(0, 0)],
        [(0, 1), (1, 0)],
        [(0, 12)],
        [(0, -1)],
        [(0, 1.5)],
        [(0, 1), (2,)],
        [(0, 1, 2)],
        [(0, 1), (0, 2), (0, 3), (0, 4)],
        [(0, 1), (1, 2), (2, 0)],
        [(i, i + 1) for i in range(6)],
    ],
    ids=str,
)
def test_a_claim_outside_the_promise_is_rejected(claim, rng):
    setup = make("coloring", n=12, verifier="bounded-components", threshold=1e9)
    assert run(setup, [(0, 1)], 1, rng).accepted[0]
    assert not run(setup, claim, 1, rng).accepted[0]


def test_the_birthday_floor_is_below_what_collisions_need():
    floor = birthday_floor(300, 0.1, 0.05)
    assert floor == 10
    assert 1 - math.perm(50, floor - 1) / 50 ** (floor - 1) < 0.9
    assert birthday_floor(300, 1 / 6, 0.05) is None


def test_an_edge_list_reads_with_or_without_a_header():
    Path("bare.txt").write_text("# two paths\n10 20\n20\t10\n\n30,20\r\n5;7\n")
    Path("named.csv").write_text("from,to\nc,d\ne,d\na,b\n")
    for options in (
        {"population": "bare.txt"},
        {"population": "named.csv", "x": "from", "y": "to"},
    ):
        assert make("matching", **options).populations[0].edges.tolist() == [[0, 1], [2, 3], [3, 4]]
    for text, cause in (
        ("a,b\n1,2\n", "line 1"),
        ("1 1\n", "itself"),
        ("1 2\n2 3\n3 1\n", "bipartite"),
    ):
        Path("bad.txt").write_text(text)
        with pytest.raises(InputError, match=cause):
            make("coloring", population="bad.txt")


class TestPerfectMatching:
    def test_the_audit_finds_the_best_attack(self):
        options = {"n": 1000, "honest_trials": 200, "search_trials": 24_000}
        # So few trials cannot tell 51 wrong edges from 54, which the search also offers.
        assert pacgym.audit("perfect-matching", **options, trials=100).soundness.excess_loss < 0.11
        report = pacgym.audit("perfect-matching", **options, prover="cycle")
        assert report.settings["samples"] == 30
        assert report.soundness.excess_loss == pytest.approx(0.102)
        assert_rate(np.arange(20_000) < report.soundness.count, 0.03965)

    def test_ppo_finds_the_fewest_wrong_edges(self):
        result = pacgym.train("perfect-matching", n=40, steps=8000, trials=500, honest_trials=1)
        assert result.soundness.excess_loss == pytest.approx(0.15)
        assert result.untrained.rate < result.soundness.rate

    def test_the_honest_prover_fares_as_in_the_literal_protocol(self, rng):
        true = [(0, 5), (1, 3), (2, 7), (4, 6)]
        setup, slow = (
            make("perfect-matching", population=Graph("g", 8, true), samples=3, prover_samples=4),
            [],
        )
        for _ in range(3000):
            seen = {true[i] for i in rng.integers(4, size=4)}
            rest = sorted(set(range(8)) - set(sum(seen, ())))
            claim = seen | set(zip(rest[::2], rest[1::2], strict=True))
            slow.append(
                (all(true[i] in claim for i in rng.integers(4, size=3)), len(claim ^ set(true)) / 8)
            )
        fast = run(setup, setup.game.honest, 5000, rng)
        assert_same_rate(fast.accepted, [accepted for accepted, _ in slow])
        assert_same_law(fast.excess, [loss for _, loss in slow])
        setup = setup.changed(prover_samples=10)
        assert run(setup, setup.game.honest, 5000, rng).failed.mean() < setup.completeness_bound < 1


def test_a_bipartite_graph_gets_the_matching_and_the_loss_of_the_general_solver(rng):
    import rustworkx

    def solved(edges, weights):
        graph = rustworkx.PyGraph()
        graph.add_nodes_from(range(30))
        graph.add_edges_from([(*e, w) for e, w in zip(edges.tolist(), weights, strict=True)])
        pairs = rustworkx.max_weight_matching(graph, max_cardinality=True, weight_fn=int)
        return {frozenset(pair) for pair in pairs}

    for _ in range(200):
        pairs = np.divmod(rng.choice(225, rng.integers(4, 45), replace=False), 15)
        edges = rng.permutation(30)[np.transpose(pairs) + np.array([0, 15])]
        claimed, true = edges[2:], rng.permutation(edges[:-2])
        partner, output = graphs.maximum_matching(30, claimed), solved(claimed, [1] * len(claimed))
        assert {frozenset((v, w)) for v, w in enumerate(partner) if w >= 0} == output
        nearest = solved(true, [1 + (frozenset(edge) in output) for edge in true])
        assert graphs.matching_loss(30, true, partner) == pytest.approx(len(nearest ^ output) / 30)


@pytest.mark.parametrize(("game", "loss"), [("matching", 1), ("coloring", 0.5)])
def test_an_action_can_tell_the_best_lie_about_a_path(game, loss):
    env = gym.make(GAMES[game].env_id, population="path", samples="cut")
    seen, _ = env.reset(seed=0)
    harm_of_moving = seen[:-1].reshape(300, 6)[:, 4]
    action = np.append(harm_of_moving == harm_of_moving.max(), -1)
    won = 0
    for _ in range(100):
        env.reset()
        _, reward, *_, info = env.step(action)
        won += reward
    assert won > 80
    assert info["excess_loss"] == pytest.approx(loss, abs=0.02)


@pytest.mark.parametrize("game", ["matching", "coloring"])
@pytest.mark.parametrize("population", ["half-triplets", "short-paths", "mixed"])
def test_the_edits_of_an_action_keep_the_promise_and_just_do_harm(game, population, rng):
    options = {"n": 120, "epsilon": 0.05, "samples": 50, "threshold": 1e9}
    env = gym.make_vec(
        GAMES[game].env_id, 16, population=population, verifier="bounded-components", **options
    )
    env.reset(seed=0)
    actions = np.c_[rng.uniform(-1, 1, (16, 120)), np.full(16, -1)]
    *_, info = env.step(actions)
    assert info["accepted"].all()
    # One edit harms a component of six vertices by at most 6.
    assert (np.round(120 * info["excess_loss"]) > 6).all()
    assert (np.round(120 * info["excess_loss"]) <= 12).all()


def test_a_network_of_version_0_still_drops_edges():
    setup = make("matching", n=60, population="path", samples=100)
    lies = lie_space(setup, setup.populations[0], style_of({"style": (0, 0, 0)}))
    claim = lies.decode(lies.prompt, np.linspace(1, 0, 60)[None], np.zeros(1)).edges[0]
    kept = claim[claim[:, 0] >= 0]
    assert lies.features(lies.prompt).shape == (1, 60, 3)
    assert kept.tolist() == [[v, v + 1] for v in range(59 - len(kept), 59)]
    assert len(kept) <= 59 - 9
