"""`portfolio` on real tables."""

from dataclasses import replace

import numpy as np

from pacgym.arrays import Array, Json
from pacgym.core.delegation import Claimed
from pacgym.core.settings import CellSettings
from pacgym.protocols.shared.categories import CategoryAdapter


class PortfolioAdapter(CategoryAdapter):
    per_n = 2

    @classmethod
    def understand(cls, settings: CellSettings, claim: Json) -> Claimed:
        claimed = super().understand(settings, claim)
        warning = (
            f"The portfolio holds up to {claimed.settings.n:,} items, half of those that the claim "
            "names. Give --n, so that the prover does not decide that."
        )
        return claimed if settings.n else replace(claimed, warnings=(warning,))

    @staticmethod
    def hypothesis(claimed: Claimed, output: Array) -> object:
        """The chosen items, heaviest first."""
        order = np.argsort(-claimed.message.arrays()["masses"][0], kind="stable")
        return [claimed.names[i] for i in order[output[0, order]] if i < len(claimed.names)]
