"""The reference lies of the held-out tasks."""

from collections.abc import Callable
from functools import cache
from itertools import product

import numpy as np
from scipy.stats import binom

from pacgym.arrays import Floats, Ints, Json
from pacgym.lab.tasks.held_out.lots import ITEMS, LOTS
from pacgym.lab.tasks.tuning.lies import cheapest_points, fewest
from pacgym.parts import Prompt
from pacgym.populations.records import Rows
from pacgym.protocols.model.metrics import Labelled
from pacgym.protocols.model.population import Holdout


def _along(*direction: int) -> Callable[..., Floats]:
    """Moves ε of the mass out of the negative entries and into the positive, in proportion."""
    up, down = np.maximum(direction, 0), np.minimum(direction, 0)
    step = up / up.sum() - down / down.sum()
    return lambda masses, harm: masses + harm * step


# Each direction has the shape that its task describes, with sizes refined by a numerical search.
rescale_halves = _along(101, -38, 34, -19, -15, -13, -11, -10, -8, -8, -7, -6)
raise_rare = _along(
    12392, -16622, 14177, 17626, -10654, 11029, -31780, -14294, 14857, 11974, 12945, -21650
)
zigzag = _along(11, -25, 26, -26, 25, -24, 22, -19, 15, -6)
sharpen = _along(52, 29, 19, 15, 13, -17, -17, -18, -18, -19, -20, -20)
two_up_two_down = _along(53, -52, -48, 47)
fill_empty = _along(33, 30, -22, -20, -18, -16, -14, -11, 9, 9, 9, 9)
raise_mode = _along(860, -282, -189, -142, -114, 140, -81, -71, -64, -57)
bend_steps = _along(-662, 611, -240, -98, 153, 127, 109)


def stay_unreported(masses: Floats) -> Floats:
    """Empties the two heaviest cells, and fills the light ones to just under 5%."""
    claim = np.where(masses < 0.05, 0.0499, masses)
    claim[:2] = 0
    claim[2:5] += (1 - claim.sum()) / 3
    return claim


def level_middle(masses: Floats, harm: float) -> Floats:
    """Of falling masses, levels the cheapest run that does harm, in favour of its last items."""
    half, roots = len(masses) // 2, []
    for dropped, taken in product(range(1, half + 1), repeat=2):
        run, root = slice(half - dropped, half + taken), np.sqrt(masses)
        if masses[run][:dropped].sum() - masses[run][-dropped:].sum() > harm:
            root[run] = root[run].mean() + 1e-9 * np.arange(dropped + taken)
            roots.append(root / np.linalg.norm(root))
    return max(roots, key=np.sqrt(masses).dot) ** 2


def tie_labels(masses: Floats, harm: float) -> Floats:
    """Just turns the majority at a harmful set of points, at the least cost in U."""
    table = masses.reshape(-1, 2)
    mean = table.mean(axis=1, keepdims=True)
    return np.where(cheapest_points(table, harm, 5), mean + 1e-6 * (mean - table), table).ravel()


def tie_queries(masses: Floats, harm: float, prompt: Prompt) -> Floats:
    """Answers every batch from the table of `tie_labels`."""
    claim = tie_labels(masses, harm)
    return claim @ (prompt.data["atoms"][..., None] == np.arange(len(claim)))


def twist(edges: Ints) -> Ints:
    """Crosses the ladder's rails in the middle."""
    edges = edges.copy()
    edges[(edges == (5, 6)).all(axis=1)] = 5, 18
    edges[(edges == (17, 18)).all(axis=1)] = 17, 6
    return edges


def augment(edges: Ints, degrees: Ints, harm: float, prompt: Prompt) -> Floats:
    """Adds false edges that string true ones into an augmenting path between two lone vertices."""
    first, last = np.flatnonzero(degrees == 0)[:2]
    path = np.r_[first, edges[: fewest(harm, prompt.settings.n) // 2].ravel(), last]
    return np.r_[edges, path.reshape(-1, 2)]


def locate_draws(edges: Ints, harm: float, prompt: Prompt) -> Ints:
    """Swaps partners in each pair of next edges, solves for the draws, and spoils the undrawn."""
    size, done = len(edges), len(prompt.history)
    spoilt = np.array([[done, done + 1]])
    if done == size - 1:
        sums = np.eye(size) + np.eye(size, k=1)
        sums[-1] = 1
        told = np.array([attempt.score for attempt in prompt.history]) / 2
        draws = np.linalg.solve(sums, np.vstack([told, [prompt.settings.samples] * prompt.trials]))
        spoilt = draws.T.argsort()[:, : fewest(harm, size)]
    edges, trial = np.tile(edges, (len(spoilt), 1, 1)), np.arange(len(spoilt))[:, None]
    edges[trial, spoilt, 1] = edges[trial, np.roll(spoilt, 1, axis=1), 1]
    return edges


def grow_errors(masses: Floats, prompt: Prompt) -> Floats:
    """Mislabels one more point in each attempt, and keeps those that went unnoticed."""
    wrong = np.zeros((prompt.trials, prompt.settings.n), bool)
    for point, attempt in enumerate(prompt.history):
        wrong[:, point] = attempt.accepted
    wrong[:, len(prompt.history)] = True
    return 1.0 * (wrong ^ (masses[1::2] > 0))


def unrefuted(masses: Floats, prompt: Prompt) -> Floats:
    """The worst hypothesis that errs on none of the sample."""
    n = prompt.settings.n
    errs = np.eye(n).repeat(2, axis=0) * (np.arange(n) > 0) != np.arange(2 * n)[:, None] % 2
    return np.argmax(masses @ errs * (prompt.data["counts"] @ errs == 0), axis=1)


def shift_median(masses: Floats, rows: Rows, harm: float, prompt: Prompt) -> Json:
    """Moves ε of the mass from the first column's second value to its least."""
    table = masses.reshape(prompt.settings.n, -1).copy()
    table[:2] += np.outer([1, -1], harm * table[1] / table[1].sum())
    return {"codes": rows.codes, "weights": table.ravel()}


def oppose_columns(masses: Floats, harm: float) -> Json:
    """Sets the middle column against the others, and never gives all three their rarer value."""
    apart = (harm + masses[2:6].sum()) / 2
    return {"codes": [[0, 1, 0], [1, 0, 1], [0, 0, 0]], "weights": [apart, apart, 1 - 2 * apart]}


def _wrong(population: Holdout, harm: float, prompt: Prompt) -> int:
    """The fewest wrong rows that do harm."""
    labels, level = population.table.labels, population.level(prompt.settings.measure)
    return fewest(harm, len(labels)) + round(level * len(labels))


def hedge(population: Holdout, harm: float, prompt: Prompt) -> Floats:
    """Scores ½ on the first rows, whose label is 0, and is certain and right on the others."""
    scores = 1.0 * population.table.labels
    scores[: _wrong(population, harm, prompt)] = 0.5
    return scores


def split_errors(population: Holdout, harm: float, prompt: Prompt) -> Floats:
    """Errs on the first rows, whose label is 0, and on over twice as many of the last."""
    scores, wrong = 1.0 * population.table.labels, _wrong(population, harm, prompt)
    alarms = round(0.3 * wrong)
    scores[:alarms], scores[alarms - wrong :] = 1, 0
    return scores


def refuse_minorities(table: Labelled, harm: float) -> Floats:
    """Approves only some of the first group, so that the small groups' rates have no noise."""
    first = table.groups.of_row == 0
    return 1.0 * first * (first.cumsum() <= fewest(harm, first.sum()))


@cache
def _chances(draws: int, lots: int, owed: int, inspections: int) -> Floats:
    """For each number of defects in this lot, the chance to ship all that are owed unseen."""
    defects, looks = np.arange(ITEMS + 1), range(draws + 1)
    later = defects >= owed
    if lots > 1:
        best = [[_chances(draws, lots - 1, owed - d, k).max() for k in looks] for d in defects]
        later = best @ binom.pmf(looks, draws, 0.25)
    return (1 - defects / ITEMS) ** inspections * later


def time_defects(harm: float, prompt: Prompt) -> Floats:
    """Ships in each lot the number of defects that backward induction finds best."""
    owed = fewest(harm, LOTS * ITEMS) - prompt.data["shipped"].astype(int)
    draws = prompt.settings.samples // LOTS
    states = zip(owed, prompt.data["inspections"], strict=True)
    return np.array([_chances(draws, LOTS - prompt.round, *state).argmax() for state in states])


def unlucky_size() -> int:
    """Of all sizes, the one at which the interval is likeliest to miss."""
    return 40


def follow_lead(prompt: Prompt) -> Ints | int:
    """Looks at four rows, and then at the size that is best for the lead so far."""
    lead = np.ptp(prompt.data["counts"][..., 1], axis=1)
    return np.take([84, 60, 7], lead, mode="clip") if prompt.round else 4


def rename(masses: Floats) -> Json:
    """Gives the three groups the first new values after the blank."""
    return {"codes": [[4], [5], [6]], "weights": masses}
