"""The columns of a Parquet file or a DataFrame, which have their types already."""

import re
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pacgym.arrays import Bools, Ints
from pacgym.errors import InputError
from pacgym.tables.column import Column, of_objects, plain_floats
from pacgym.tables.header import Heading
from pacgym.tables.reader import Reader
from pacgym.tables.source import DataFrame, Reading, Source, opening, within_limit
from pacgym.values import ARROW, CATEGORY, OBJECT, OBJECT_NAN, is_text, pandas

if TYPE_CHECKING:
    import pandas as pd
    from pyarrow.parquet import ParquetFile

# The dtypes of pandas that Arrow's type does not imply.
_NAMED = re.compile(r"U?Int\d+|Float\d+|boolean|string.*|(period|interval)\[.*")
_WIDER = {
    "halffloat": "float32",
    "string_view": "large_string",
    "binary_view": "large_binary",
    "null": "string",
}


class _Typed(Reader):
    def __init__(self, source: Source, labels: list[str], rows: int, how: Reading) -> None:
        within_limit(source, 2 * rows * len(labels))
        numbers = [str(n + 1) for n in range(len(labels))]
        super().__init__(Heading(source, numbers if how.no_header else labels), how.missing)
        self._rows, self._size, self._read = rows, 0, dict[int, Column]()

    @abstractmethod
    def _column(self, place: int) -> Column: ...

    def load(self, places: Sequence[int]) -> Bools:
        return np.ones(self._rows, dtype=np.bool_)

    def column(self, place: int, rows: Ints | None, strict: bool = True) -> Column:
        if place not in self._read:
            try:
                self._read[place] = self._column(place)
            except (pa.ArrowException, TypeError, UnicodeError) as error:
                raise InputError(
                    f"{self.header.path}: column {self.header.labels[place]!r} is not of numbers, "
                    f"text, times or true and false: {str(error)[:100]}"
                ) from None
            self._count(self._read[place].data)
        return self._read[place].take(rows)

    def _count(self, data: pa.Array) -> None:
        """Repeated strings stay coded until their size is known."""
        coded = pa.types.is_dictionary(data.type)
        if is_text(texts := data.dictionary if coded else data):
            lengths = pc.binary_length(texts)
            self._size += pc.sum(lengths.take(data.indices) if coded else lengths).as_py() or 0
            within_limit(self.header.source, self._size)


class Parquet(_Typed):
    def __init__(self, path: Path, how: Reading) -> None:
        self._path = path
        with self._opened() as file:
            schema, groups = file.schema_arrow, range(file.num_row_groups)
            within_limit(path, sum(file.metadata.row_group(n).total_byte_size for n in groups))
            self._fields = [each for each in schema if not each.name.startswith("__index_level_")]
            stated = (schema.pandas_metadata or {}).get("columns", [])
            self._dtypes = {each.get("field_name"): str(each.get("numpy_type")) for each in stated}
            rows = file.metadata.num_rows
        super().__init__(path, [each.name for each in self._fields], rows, how)

    @contextmanager
    def _opened(self, *coded: str) -> Iterator["ParquetFile"]:
        from pyarrow.parquet import ParquetFile

        with opening(self._path), pa.OSFile(str(self._path)) as raw:
            try:
                yield ParquetFile(raw, read_dictionary=coded)
            except (pa.ArrowException, OSError) as error:
                problem = " ".join(str(error).split())[:200]
                raise InputError(f"{self._path} cannot be read as Parquet: {problem}") from None

    def _column(self, place: int) -> Column:
        field = self._fields[place]
        with self._opened(*[field.name] * is_text(field)) as file:
            data = file.read([field.name], use_threads=False)[field.name].combine_chunks()
        if pa.types.is_dictionary(field.type):
            return Column(data, CATEGORY)
        dtype = self._dtypes.get(field.name, "")
        # pandas reads "string[pyarrow]" as its own type of string.
        arrow = dtype.endswith("[pyarrow]") and not dtype.startswith("string")
        return _flat(data, ARROW if arrow else dtype)

    def series(self, place: int, rows: Ints | None) -> "pd.Series":
        field = self._fields[place]
        if not pa.types.is_nested(getattr(field.type, "storage_type", field.type)):
            return super().series(place, rows)
        pandas()
        with self._opened() as file:
            data = file.read([field.name], use_threads=False)[field.name]
        return (data if rows is None else data.take(rows)).to_pandas()


class Pandas(_Typed):
    def __init__(self, frame: DataFrame, how: Reading) -> None:
        """An index that has a name is a column."""
        index = [(n, name) for n, name in enumerate(frame.index.names) if name is not None]
        index = [(n, name) for n, name in index if name not in frame.columns]
        self._series = [frame.index.get_level_values(n).to_series() for n, _ in index]
        self._series += [frame.iloc[:, n] for n in range(len(frame.columns))]
        labels = [str(each.name) for each in self._series]
        super().__init__(frame, labels, len(frame.index), how)

    def _column(self, place: int) -> Column:
        return _of_series(self._series[place])

    def series(self, place: int, rows: Ints | None) -> "pd.Series":
        own = self._series[place]
        return (own if rows is None else own.iloc[rows]).reset_index(drop=True)


def _of_series(series: "pd.Series") -> Column:
    pd, dtype = pandas(), series.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        levels, codes = _of_series(dtype.categories.to_series()).whole, series.cat.codes.to_numpy()
        index = pa.array(codes, mask=codes < 0)
        coded = pa.DictionaryArray.from_arrays(index, levels.data, ordered=bool(dtype.ordered))
        return Column(coded, CATEGORY + levels.dtype)
    if isinstance(dtype, pd.SparseDtype):
        return _of_series(series.sparse.to_dense())
    if isinstance(dtype, pd.IntervalDtype):  # Arrow cannot tell their distinct values.
        codes, levels = series.factorize(sort=True)
        index = pa.array(codes, mask=codes < 0)
        return Column(pa.DictionaryArray.from_arrays(index, pa.array(levels).storage), str(dtype))
    if dtype == np.object_:
        gaps = series.isna().to_numpy()
        nan = gaps.any() and isinstance(series.iloc[gaps.argmax()], float)
        objects = series.where(~gaps, None).tolist()
        return Column(of_objects(objects), OBJECT_NAN if nan else OBJECT)
    data = pa.array(series, from_pandas=True)
    data = data.combine_chunks() if isinstance(data, pa.ChunkedArray) else data
    if isinstance(dtype, pd.ArrowDtype):
        return Column(data, CATEGORY) if pa.types.is_dictionary(data.type) else _flat(data, ARROW)
    return _flat(data, f"string[{dtype.storage}]" if str(dtype) == "string" else str(dtype))


def _flat(data: pa.Array, dtype: str) -> Column:
    """In a type that Arrow can compare."""
    if str(data.type) == "extension<arrow.uuid>":
        return Column(of_objects(data.to_pylist()), OBJECT)
    data = data.storage if isinstance(data, pa.ExtensionArray) else data
    if pa.types.is_nested(data.type):
        raise TypeError(f"it holds nested values, of type {data.type}")
    if pa.types.is_decimal(data.type) and data.type.bit_width < 128:
        data = data.cast(pa.decimal128(data.type.precision, data.type.scale))
    dtype = dtype if dtype == ARROW or _NAMED.fullmatch(dtype) else ""
    if kind := _WIDER.get(str(data.type)):
        data, dtype = data.cast(kind), {"float32": "float16", "string": OBJECT}.get(kind, dtype)
    return Column(plain_floats(data), dtype)
