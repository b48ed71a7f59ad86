"""`portfolio` on real tables."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from pacgym.core.delegation import Claimed
from pacgym.protocols.shared.categories import CategoryAdapter, understand_categories


class PortfolioAdapter(CategoryAdapter):
    @staticmethod
    def understand(settings: Any, claim: Mapping[str, Any]) -> Claimed:
        claimed = understand_categories(settings, claim, 2)
        warning = (
            f"The portfolio holds up to {claimed.settings.n:,} items, half of those that the claim "
            "names. Give --n, so that the prover does not decide that."
        )
        return claimed if settings.n else replace(claimed, warnings=(warning,))

    @staticmethod
    def hypothesis(claimed: Claimed, output: Any) -> Any:
        """The chosen items, heaviest first."""
        order = np.argsort(-claimed.message.arrays()["masses"][0], kind="stable")
        return [claimed.names[i] for i in order[output[0, order]] if i < len(claimed.names)]
