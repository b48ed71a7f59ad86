"""Trials in which the population, or what the prover knows of it, is drawn afresh."""

import copy
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from pacgym.arrays import Floats, Ints, Rng
from pacgym.core.match import Match, Result, fork
from pacgym.core.roles import Prompt, Prover
from pacgym.core.setup import Setup
from pacgym.core.threats.mixture import Mixture
from pacgym.errors import InputError
from pacgym.populations.base import Population, Sample


class Unknown(Population):
    """Stands for the population where a prover has only `Prompt.known`."""

    name = "unknown"

    def sample(self, size: int, trials: int, rng: Rng) -> Sample:
        raise InputError("this prover needs the population, which it is not given here")

    def arrays(self) -> dict[str, Floats]:
        return {}


def alike(labels: Sequence[object] | NDArray[Any]) -> list[Ints]:
    """The places of each distinct label."""
    places: dict[object, list[int]] = {}
    for place, label in enumerate(labels):
        places.setdefault(label, []).append(place)
    return [np.array(each) for each in places.values()]


def gathered(places: Sequence[Ints], parts: Sequence[NDArray[Any]]) -> NDArray[Any]:
    """One array, from parts that each have a row for each of their places, or one for all."""
    whole = np.empty((sum(map(len, places)), *parts[0].shape[1:]), np.result_type(*parts[:32]))
    for rows, part in zip(places, parts, strict=True):
        whole[rows] = part
    return whole


class PerTrialSamples(Sample):
    """For each trial: a population, the verifier's sample of it, and what the prover knows.

    Trials that are `apart` each get a verifier of their own, even on one population.
    """

    def __init__(
        self, setup: Setup, population: Population, trials: int, rng: Rng, *, apart: bool = False
    ) -> None:
        self._index, self._apart, truths = np.arange(trials), apart, [population] * trials
        if isinstance(population, Mixture):
            self._apart, truths = True, [population.member(setup.admits, rng) for _ in truths]
        if self._apart:
            self._samples = [each.sample(setup.samples, 1, fork(rng)) for each in truths]
        else:
            self._samples = [population.sample(setup.samples, trials, fork(rng))]
        self._truths, own = truths, setup.settings.attacker_samples
        self._known = np.array([each.estimate(own, rng) if own else each for each in truths])

    def shared(self, index: Ints) -> "PerTrialSamples":
        other = copy.copy(self)
        other._index = self._index[index]
        return other

    @property
    def known(self) -> NDArray[np.object_]:
        return self._known[self._index]

    def parts(self) -> list[tuple[Ints, Population, Sample]]:
        """The trials on each population, with that population and their samples."""
        index = self._index
        if not self._apart:
            return [(np.arange(len(index)), self._truths[0], self._samples[0].shared(index))]
        return [
            (rows, self._truths[index[rows[0]]], self._samples[index[rows[0]]].shared(0 * rows))
            for rows in alike(index.tolist())
        ]


class PerTrialMatch(Match):
    """A match on each part of a batch, stepped together."""

    def __init__(self, setup: Setup, samples: PerTrialSamples, rng: Rng) -> None:
        self._setup, self._known, parts = setup, samples.known, samples.parts()
        self._population = Unknown() if setup.hides_population else self._known[0]
        self._places = [rows for rows, *_ in parts]
        self._matches = [Match(setup, truth, sample, fork(rng)) for _, truth, sample in parts]
        self._results: list[Result | None] = [None] * len(parts)
        self.prompt = self._prompt()

    def follow(self, earlier: Self) -> Self:
        for match, before in zip(self._matches, earlier._matches, strict=True):
            match.follow(before)
        return self

    def _prompt(self) -> Prompt:
        going = [result is None for result in self._results]
        prompts = [match.prompt for match in self._matches]
        first, pairs = prompts[going.index(True)], list(zip(prompts, going, strict=True))
        live = [on & (np.ones(1, np.bool_) if p.live is None else p.live) for p, on in pairs]
        data = {
            name: gathered(self._places, [p.data[name] if on else 0 * part[:1] for p, on in pairs])
            for name, part in first.data.items()
        }
        trials, masks = len(self._known), gathered(self._places, live)
        known = self._known if self._setup.hides_population else None
        return replace(first, trials=trials, live=masks, data=data, known=known)

    def send(self, raw: object) -> Result | None:
        self.message = self._setup.game.message.read(raw, self._setup.settings, self.prompt.trials)
        self._results = [
            result or match.send(self.message.take(rows))
            for result, match, rows in zip(self._results, self._matches, self._places, strict=True)
        ]
        if all(self._results):
            return self._joined([result for result in self._results if result])
        self.prompt = self._prompt()
        return None

    def finish(self, prover: Prover, rng: Rng) -> Result:
        """The honest prover samples the population itself."""
        if prover is not self._setup.game.honest:
            return super().finish(prover, rng)
        results = [match.finish(prover, fork(rng)) for match in self._matches]
        fields = zip(*(result.message.arrays().values() for result in results), strict=True)
        self.message = self._setup.game.message(*(gathered(self._places, f) for f in fields))
        return self._joined(results)

    def _joined(self, results: list[Result]) -> Result:
        names, margins = ("formed", "accepted", "excess", "harmful"), [r.margin for r in results]
        values = {n: gathered(self._places, [getattr(r, n) for r in results]) for n in names}
        margin = None
        if any(each is not None for each in margins):
            margin = gathered(
                self._places, [np.full(1, np.nan) if m is None else m for m in margins]
            )
        return Result(**values, margin=margin, prompt=self.prompt, message=self.message)
