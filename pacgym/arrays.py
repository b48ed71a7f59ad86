"""Names for the types that cross module borders."""

from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.floating[Any]]
Ints: TypeAlias = NDArray[np.integer[Any]]
Bools: TypeAlias = NDArray[np.bool_]
Rng: TypeAlias = np.random.Generator
Array: TypeAlias = NDArray[Any]
"""Of any dtype."""
Json: TypeAlias = dict[str, Any]
"""An object of a stored or printed record. Its reader checks the values."""
Record: TypeAlias = Mapping[str, Any]
"""The same, for reading only."""
