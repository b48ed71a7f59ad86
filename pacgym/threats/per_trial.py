"""Trials in which the population, or what the prover knows of it, is drawn afresh."""

import copy
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Self, cast

import numpy as np

from pacgym.arrays import Array, Floats, Ints, Rng
from pacgym.core.match import Match, Result, fork
from pacgym.core.roles import HonestProver, Prover
from pacgym.core.setup import Setup
from pacgym.errors import InputError
from pacgym.populations.base import Population, Sample
from pacgym.populations.mixture import Mixture

_ALL = np.ones(1, np.bool_)


class HiddenPopulation(Population):
    """Stands for the population where a prover has only `Prompt.known`."""

    name = "unknown"

    def sample(self, size: int, trials: int, rng: Rng) -> Sample:
        raise InputError("this prover needs the population, which it is not given here")

    def arrays(self) -> dict[str, Floats]:
        return {}


def alike(labels: Iterable[object]) -> list[Ints]:
    """The places of each distinct label."""
    places: dict[object, list[int]] = {}
    for place, label in enumerate(labels):
        places.setdefault(label, []).append(place)
    return [np.array(each) for each in places.values()]


def gathered(places: Sequence[Ints], parts: Sequence[Array]) -> Array:
    """One array, from parts that each have a row for each of their places, or one for all.

    A part that is narrower than the others is filled up with zeros.
    """
    _, *widths = map(max, zip(*{part.shape for part in parts}, strict=True))
    kind = np.result_type(*{part.dtype for part in parts})
    whole = np.zeros((sum(map(len, places)), *widths), kind)
    for rows, part in zip(places, parts, strict=True):
        whole[rows, *map(slice, part.shape[1:])] = part  # type: ignore[index]
    return whole


class PerTrialSamples(Sample):
    """For each trial: a population, the verifier's sample of it, and what the prover knows.

    Trials that are `apart` each get a verifier of their own, even on one population.
    """

    def __init__(
        self, setup: Setup, population: Population, trials: int, rng: Rng, *, apart: bool = False
    ) -> None:
        truths = [population] * trials
        own = setup.settings.attacker_samples
        if isinstance(population, Mixture):
            apart = True
            truths = [population.member(setup.admits, rng) for _ in truths]
        self._index = np.arange(trials)
        self._width = 1 if apart else trials
        self._parts = [
            (each, each.sample(setup.samples, self._width, fork(rng)))
            for each in truths[:: self._width]
        ]
        self.known = np.array([each.estimate(own, rng) if own else each for each in truths])

    def shared(self, index: Ints) -> "PerTrialSamples":
        other = copy.copy(self)
        other._index = self._index[index]
        other.known = self.known[index]
        return other

    def parts(self) -> Iterator[tuple[Ints, Population, Sample]]:
        """The trials that share a verifier, with their population and their samples."""
        part, row = np.divmod(self._index, self._width)
        for rows in alike(part.tolist()):
            population, sample = self._parts[part[rows[0]]]
            yield rows, population, sample.shared(row[rows])


def _parts(
    setup: Setup, population: Population, sample: Sample
) -> Iterator[tuple[Ints, Setup, Population, Sample]]:
    """The trials that share a verifier, with its setup, their population and their samples."""
    whole = [(np.arange(sample.trials), population, sample)]
    for rows, truth, own in sample.parts() if isinstance(sample, PerTrialSamples) else whole:
        if not setup.pool:
            yield rows, setup, truth, own
            continue
        drawn = (own.seeds % len(setup.pool)).tolist()
        for places in alike(drawn):
            # Verifiers split a sample into blocks of their own, so they cannot share its draws.
            member = drawn[places[0]]
            yield rows[places], setup.members[member], truth, own.another(member).shared(places)


class PerTrialMatch(Match):
    """A match on each part of a batch, stepped together."""

    def __init__(self, setup: Setup, population: Population, sample: Sample, rng: Rng) -> None:
        self._setup = setup
        self._sample = sample
        parts = [*_parts(setup, population, sample)]
        self._population = HiddenPopulation() if setup.hides_population else population
        self._places = [rows for rows, *_ in parts]
        self._gathered = partial(gathered, self._places)
        self._matches = [Match(own, truth, part, fork(rng)) for _, own, truth, part in parts]
        self._results: dict[Match, Result] = {}
        self._show()

    def follow(self, earlier: Self) -> Self:
        for match, before in zip(self._matches, earlier._matches, strict=True):
            match.follow(before)
        return self

    def _show(self) -> None:
        """A part that is over shows zeros."""
        first = next(match for match in self._matches if match not in self._results).prompt
        zeros = {name: np.zeros_like(array[:1]) for name, array in first.data.items()}
        over = replace(first, live=np.zeros(1, np.bool_), data=zeros)
        prompts = [over if match in self._results else match.prompt for match in self._matches]
        if any(each.data.keys() != zeros.keys() for each in prompts):
            raise InputError("the verifiers that --verifier pools must reveal the same data")
        self.prompt = replace(
            first,
            settings=self._setup.promised,
            trials=self._sample.trials,
            live=self._gathered([_ALL if each.live is None else each.live for each in prompts]),
            data={name: self._gathered([each.data[name] for each in prompts]) for name in zeros},
            known=cast(PerTrialSamples, self._sample).known
            if self._setup.hides_population
            else None,
        )

    def send(self, raw: object) -> Result | None:
        message = self._setup.game.message.read(raw, self._setup.settings, self.prompt.trials)
        for match, rows in zip(self._matches, self._places, strict=True):
            if match not in self._results and (result := match.send(message.take(rows))):
                self._results[match] = result
        if len(self._results) < len(self._matches):
            self._show()
            return None
        results = [self._results[match] for match in self._matches]
        return Result.join(results, self._gathered, self.prompt, message)

    def finish(self, prover: Prover, rng: Rng) -> Result:
        """The honest prover samples the population itself."""
        if not isinstance(prover, HonestProver):
            return super().finish(prover, rng)
        results = [match.finish(prover, fork(rng)) for match in self._matches]
        message = self._setup.game.message.merged(
            [each.message for each in results], self._gathered
        )
        return Result.join(results, self._gathered, self.prompt, message)
