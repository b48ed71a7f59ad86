"""The referee: how far a claimed table is from the real one."""

import hashlib

import numpy as np

from pacgym.arrays import Floats
from pacgym.errors import UserCodeError
from pacgym.protocols.dataset.message import Synthetic
from pacgym.protocols.dataset.population import RealTable
from pacgym.protocols.dataset.settings import DatasetSettings
from pacgym.protocols.dataset.union import Union, union_of
from pacgym.theory.marginals import Codes

_MOST_ANSWERS = 1000


def excess_loss(settings: DatasetSettings, population: RealTable, claim: Synthetic) -> Floats:
    found = np.full(claim.rows, -np.inf)
    for trials, codes in claim.parts():
        if union := union_of(settings, population.rows, codes):
            # One lie is played in many trials and races, and may take long to judge.
            weights = np.ascontiguousarray(claim.weights[trials])
            loss = settings.user_code.get("loss", settings.loss)
            key = loss, population, hashlib.sha1(weights.data).digest()
            if len(answers := union.answers) > _MOST_ANSWERS:
                answers.clear()
            if (answer := answers.get(key)) is None:
                answer = answers[key] = _loss(settings, population, union, weights)
            found[trials] = answer
    return found


def _loss(settings: DatasetSettings, real: RealTable, union: Union, weights: Floats) -> Floats:
    if not settings.user_code:
        change = union.claimed.totals(weights) - union.real.totals(real.masses)
        return np.minimum(union.loss(settings, change), 1)
    code, found = settings.user_code["loss"], []
    true = real.rows.codes.repeat(settings.counted(real.masses), axis=0)

    def asked(claimed: Codes) -> float:
        tables = {"real": true, "claimed": claimed}
        names = code.keywords([*tables])
        return code.number(**{name: union.rows.frame(tables[name]) for name in names})

    level = asked(true)
    for counts in settings.counted(weights):
        claimed = union.codes.repeat(counts, axis=0).astype(np.int32)
        try:
            found.append(asked(claimed) - level)
        except UserCodeError:
            # Rows whose new values the loss cannot even measure count as wrong.
            if not (share := (claimed >= real.rows.kinds).any(axis=1).mean()):
                raise
            found.append(share)
    return np.array(found)
