"""What earlier formats stored, as today's format would have stored it."""

import numpy as np

from pacgym.arrays import Array, Record


def witness(header: Record, arrays: dict[str, Array]) -> dict[str, Array]:
    """In format 1, `model` kept honest scores as hundredths, and rounded every lie to those."""
    if header["format"] > 1 or header["game"] != "model":
        return arrays
    found = dict(arrays)
    for name in arrays.keys() & {"population.honest"}:
        found[name] = arrays[name] / 100
    for name in arrays.keys() & {"message.scores", "plan"}:
        found[name] = np.rint(arrays[name] * 100) / 100
    return found
