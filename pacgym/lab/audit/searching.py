"""OLD-API: the search's coming interface, over today's suite."""

from pacgym.agents.search import largest
from pacgym.agents.search.populations import PopulationPool
from pacgym.agents.search.race import race, race_within
from pacgym.agents.search.target import Target
from pacgym.agents.search.threatened import search_cost, suite_for


class Oracle:
    def __init__(self, setup, rng):
        self.setup, self.rng, self.pool = setup, rng, PopulationPool(setup, rng)
        self.populations, self.ranking, self.needed = [*self.pool.populations], [], 0

    @property
    def champions(self):
        found = {}
        for each in self.ranking:
            found.setdefault(each.attack, each)
        return [*found.values()]


def _within(setup, trials):
    limited = setup.budget.most < float("inf")
    return setup.budget.allowed(1.07 * trials * setup.plain.rounds if limited else float("inf"))


def search(oracle, attacks, trials, *, known=(), rank=None, stop_at_sure_win=True):
    setup, rng = oracle.setup, oracle.rng
    with _within(setup, trials):
        if len(attacks) == 1 and setup.budget.most < float("inf") and not setup.budget.capped:
            played = setup if attacks[0].any_threat else setup.single
            targets = [Target(played, population) for population in setup.populations]
            trials //= played.settings.attempts
            with setup.budget.allowed():
                for each in attacks[0].run(targets, trials - int(0.1 * trials), rng):
                    oracle.ranking.insert(0, each)
            found = oracle.ranking
            try:
                if len(found) > 1:
                    found = race(found, int(setup.budget.left) // played.rounds, rng)
            finally:
                oracle.ranking = (
                    sorted(found, key=lambda c: -c.rate) if found is oracle.ranking else found
                )
            return
        if attacks:
            size = max(1, int(trials / search_cost(setup)))
            suite = suite_for(setup, oracle.pool, attacks, size, rng, lambda n: None)
            suite.rarity = rank and rank.__self__
            try:
                suite.run(stop_at_sure_win=stop_at_sure_win)
            finally:
                oracle.ranking, oracle.needed = suite.ranking, suite.needed
    if known:
        targets = {p: Target(setup, p) for p in {each.target.population for each in known}}
        distinct = {(id(e.prover), e.target.population): e for e in known}.values()
        field = [e.entered(targets[e.target.population]) for e in distinct]
        field += [e.entered() for e in oracle.ranking[:6]]
        size = min(trials, 40_000) // setup.settings.attempts
        oracle.ranking = (rank or list)(race_within(field, size, size, rng)) + oracle.ranking[6:]


def most_harmful(oracle, attacks, rate, trials):
    setup, rng, found, tuning = oracle.setup, oracle.rng, [], trials * 3 // 10
    if setup.plain is not setup:
        with _within(setup, trials):
            size = int(trials / search_cost(setup))
            for each in largest.largest_under_threat(
                setup, attacks, rate, size, rng, lambda n: None
            ):
                found = [*found[-1:], each]
        return [each.candidate for each in found]
    with _within(setup, trials - tuning):
        for each in largest.largest_harm(
            setup, oracle.ranking, attacks, rate, trials - tuning, rng, lambda n: None
        ):
            found = [each]
    with _within(setup, tuning):
        if found and found[0].candidate.target.space.moves.continuous:
            safe, bold = largest.tuned(found[0].candidate, rate, tuning * 9 // 10, rng)
            found = [safe, bold] if 0 <= safe.harm <= bold.harm else found
    return [each.candidate for each in found]
