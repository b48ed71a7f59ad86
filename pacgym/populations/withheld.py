"""The columns of a user's table that no option names. They may be private."""

import csv
import hashlib
from collections.abc import Callable
from typing import TYPE_CHECKING, Self

if TYPE_CHECKING:
    import pandas as pd


class Withheld:
    """They are read only when the user's own code asks for them, and are never stored."""

    def __init__(self, read: Callable[[], "pd.DataFrame"]) -> None:
        self._read, self._frame = read, None

    def __deepcopy__(self, memo: object) -> Self:
        """A user's prover gets a copy of the population in each trial. One reading serves all."""
        return self

    @property
    def was_read(self) -> bool:
        return self._frame is not None

    def frame(self) -> "pd.DataFrame":
        """A DataFrame with a row for each of the population's. Copy it for users' code."""
        if self._frame is None:
            self._frame = self._read()
        return self._frame

    def digest(self) -> str:
        """Of the values, so that it depends neither on the file's form nor on pandas' version."""
        text = self.frame().to_csv(index=False, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
        return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()
