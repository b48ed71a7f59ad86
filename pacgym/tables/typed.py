"""The columns of a Parquet file or a DataFrame, as the text that their CSV file would hold."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import reduce
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from pacgym.errors import InputError
from pacgym.tables.header import Heading
from pacgym.tables.parsing import blank, skipped
from pacgym.tables.source import DataFrame, Source, opening, within_limit


class Typed(Heading):
    """Its names need no finding, and its faults have a row but no line."""

    unit = "row"

    def __init__(self, source: Source, labels: list[str], rows: int, numbered: bool) -> None:
        within_limit(source, 2 * rows * len(labels), " as text")
        self.source, self.rows = source, rows
        self.labels = [str(n + 1) for n in range(len(labels))] if numbered else labels

    def _parts(self, place: int) -> Iterator[pa.Array]:
        raise NotImplementedError

    def _column(self, place: int, used: int = 0) -> pa.ChunkedArray:
        """`used` is the size of the columns that have been read."""
        parts = []
        try:
            for part in self._parts(place):
                coded = pa.types.is_dictionary(part.type)
                texts = _spelt(part.dictionary if coded else part)
                lengths = pc.binary_length(texts)
                used += len(part) + _sum(lengths.take(part.indices) if coded else lengths)
                within_limit(self.source, used, " as text")
                parts.append((texts.take(part.indices) if coded else texts).fill_null(""))
        except (pa.ArrowException, UnicodeError) as error:
            problem = f"is not of numbers, text, dates or true and false ({str(error)[:100]})"
            raise InputError(f"{self.path}: column {self.labels[place]!r} {problem}") from None
        return pa.chunked_array(parts, pa.string())

    def line_of(self, place: int, value: str) -> int | None:
        return pc.index(self._column(place), value).as_py() + 1

    def read(self, places: Sequence[int], missing: str) -> tuple[list[pa.ChunkedArray], list[str]]:
        """These columns without the rows that are empty in every column, and any doubts."""
        texts, used = [], 0
        for place in places if self.rows else ():
            texts.append(self._column(place, used))
            used += self.rows + _sum(pc.binary_length(texts[-1]))
        if not texts or len(self.labels) == 1:
            return texts, []
        empty = reduce(pc.and_, map(blank, texts))
        for place in {*range(len(self.labels))} - {*places}:
            if not _sum(empty):
                break
            empty = pc.and_(empty, pa.chunked_array([*map(_absent, self._parts(place))]))
        if not _sum(empty):
            return texts, []
        return [each.filter(pc.invert(empty)) for each in texts], skipped(self, empty, missing)


class Parquet(Typed):
    def __init__(self, path: Path, numbered: bool) -> None:
        self.source = self._file = path
        with self._opened() as file:
            self._fields = [
                n for n in file.schema_arrow.names if not n.startswith("__index_level_")
            ]
            groups = map(file.metadata.row_group, range(file.num_row_groups))
            within_limit(path, sum(group.total_byte_size for group in groups))
            super().__init__(path, self._fields, file.metadata.num_rows, numbered)

    @contextmanager
    def _opened(self, *coded: str) -> Iterator[Any]:
        from pyarrow.parquet import ParquetFile

        with opening(self._file), pa.OSFile(str(self._file)) as raw:
            try:
                yield ParquetFile(raw, read_dictionary=coded)
            except (pa.ArrowException, OSError) as error:
                problem = " ".join(str(error).split())[:200]
                raise InputError(f"{self.path} cannot be read as Parquet: {problem}") from None

    def _parts(self, place: int) -> Iterator[pa.Array]:
        # Repeated strings stay coded until their size is known.
        with self._opened(name := self._fields[place]) as file:
            for group in range(file.num_row_groups):
                for batch in file.iter_batches(2**20, [group], [name], use_threads=False):
                    yield batch[name]


class Pandas(Typed):
    def __init__(self, frame: DataFrame, numbered: bool) -> None:
        """An index that has a name is a column."""
        index = [(n, name) for n, name in enumerate(frame.index.names) if name is not None]
        index = [(n, name) for n, name in index if name not in frame.columns]
        self._series = [frame.index.get_level_values(n).to_series() for n, _ in index]
        self._series += [frame.iloc[:, n] for n in range(len(frame.columns))]
        labels = [str(each.name).strip() for each in self._series]
        super().__init__(frame, labels, len(frame.index), numbered)

    def _parts(self, place: int) -> Iterator[pa.Array]:
        series = self._series[place]
        kinds = series.cat.categories if series.dtype == "category" else series
        if kinds.dtype == object or str(kinds.dtype).startswith(("period", "interval", "Sparse")):
            series = series.astype(object).map(str, na_action="ignore")
        yield from pa.chunked_array(pa.array(series, from_pandas=True)).chunks


def _sum(values: pa.Array) -> int:
    return pc.sum(values).as_py() or 0


def _absent(part: pa.Array) -> pa.Array:
    with suppress(pa.ArrowException):
        return blank(pa.chunked_array([_spelt(part).fill_null("")])).combine_chunks()
    return part.is_null()


def _spelt(values: pa.Array) -> pa.Array:
    """As pandas writes them, but for the spelling of numbers, which does not matter."""
    if pa.types.is_boolean(values.type):
        return pc.if_else(values, "True", "False")
    if pa.types.is_floating(values.type):
        values = pc.if_else(pc.is_nan(values), None, values)
    if pa.types.is_timestamp(values.type) and not values.type.tz:
        for unit, plain in (("day", pa.date32()), ("second", pa.timestamp("s"))):
            if pc.floor_temporal(values, unit=unit).equals(values):
                return values.cast(plain).cast(pa.string())
    return values.cast(pa.string())
