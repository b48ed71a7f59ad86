"""The columns of a Parquet file or a DataFrame, which have their types already."""

import re
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pacgym.arrays import Ints
from pacgym.errors import InputError
from pacgym.tables.column import taken
from pacgym.tables.finding import numbers_for
from pacgym.tables.header import Header
from pacgym.tables.inference import all_match, plain_floats
from pacgym.tables.objects import of_objects
from pacgym.tables.reader import Reader
from pacgym.tables.source import DataFrame, Reading, Source, opening, shown, within_limit
from pacgym.values import ARROW, CATEGORY, OBJECT, OBJECT_NAN, Values, is_text, pandas

if TYPE_CHECKING:
    import pandas as pd
    from pyarrow.parquet import ParquetFile

# The dtypes of pandas that Arrow's type does not imply.
_NAMED = re.compile(r"U?Int\d+|Float\d+|boolean|string.*|(period|interval)\[.*|arrow")
# Types that Arrow cannot compare, each with one that it can, and the dtype that undoes the change.
_WIDER = {
    "halffloat": ("float32", "float16"),
    "string_view": ("large_string", ""),
    "binary_view": ("large_binary", ""),
    "null": ("string", OBJECT),
}


class _Typed(Reader):
    def __init__(self, source: Source, labels: list[str], rows: int, how: Reading) -> None:
        within_limit(source, 2 * rows * len(labels))
        self.header = Header(shown(source), numbers_for(labels) if how.no_header else labels)
        self.rows, self._source, self._sizes = np.arange(rows), source, dict[int, int]()
        self._kept = cache(self._whole)

    @abstractmethod
    def _whole(self, place: int) -> Values: ...

    def values(self, place: int, rows: Ints) -> Values:
        try:
            whole = self._kept(place)
        except (pa.ArrowException, TypeError, UnicodeError) as error:
            raise InputError(
                f"{self.header.path}: column {self.header.labels[place]!r} is not of numbers, "
                f"text, times or true and false: {str(error)[:100]}"
            ) from None
        # Repeated strings stay coded until their size is known.
        if is_text(texts := getattr(data := whole.data, "dictionary", data)):
            lengths = pc.binary_length(texts)
            lengths = lengths if texts is data else lengths.take(data.indices)
            self._sizes[place] = pc.sum(lengths, min_count=0).as_py()
            within_limit(self._source, sum(self._sizes.values()))
        return Values(taken(data, rows), whole.dtype)


class Parquet(_Typed):
    def __init__(self, path: Path, columns: Sequence[str], how: Reading) -> None:
        self._path = path
        with self._opened() as file:
            schema, groups = file.schema_arrow, range(file.num_row_groups)
            within_limit(path, sum(file.metadata.row_group(n).total_byte_size for n in groups))
            self._fields = [each for each in schema if not each.name.startswith("__index_level_")]
            stated = (schema.pandas_metadata or {}).get("columns", [])
            self._dtypes = {each.get("field_name"): str(each.get("numpy_type")) for each in stated}
            super().__init__(
                path, [each.name for each in self._fields], file.metadata.num_rows, how
            )

    @contextmanager
    def _opened(self, *coded: str) -> Iterator["ParquetFile"]:
        from pyarrow.parquet import ParquetFile

        with opening(self._path), pa.OSFile(str(self._path)) as raw:
            try:
                yield ParquetFile(raw, read_dictionary=coded)
            except (pa.ArrowException, OSError) as error:
                problem = " ".join(str(error).split())[:200]
                raise InputError(f"{self._path} cannot be read as Parquet: {problem}") from None

    def _read(self, field: pa.Field) -> pa.Array:
        with self._opened(*[field.name] * is_text(field)) as file:
            return file.read([field.name], use_threads=False)[field.name].combine_chunks()

    def _whole(self, place: int) -> Values:
        field = self._fields[place]
        return _of_arrow(self._read(field), field.type, self._dtypes.get(field.name, ""))

    def series(self, place: int, rows: Ints) -> "pd.Series":
        field = self._fields[place]
        if pa.types.is_nested(getattr(field.type, "storage_type", field.type)):
            return taken(self._read(field), rows).to_pandas()
        return super().series(place, rows)


class Pandas(_Typed):
    def __init__(self, frame: DataFrame, how: Reading) -> None:
        """An index that has a name is a column."""
        self._series = [
            frame.index.get_level_values(n).to_series()
            for n, name in enumerate(frame.index.names)
            if name is not None and name not in frame.columns
        ]
        self._series += [series for _, series in frame.items()]
        super().__init__(frame, [str(each.name) for each in self._series], len(frame.index), how)

    def _whole(self, place: int) -> Values:
        return _of_series(self._series[place])

    def series(self, place: int, rows: Ints) -> "pd.Series":
        return self._series[place].iloc[rows].reset_index(drop=True)


def _of_series(series: "pd.Series") -> Values:
    pd, dtype = pandas(), series.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        levels = _of_series(dtype.categories.to_series()).decoded
        coded = _coded(series.cat.codes.to_numpy(), levels.data, bool(dtype.ordered))
        return Values(coded, CATEGORY + levels.dtype)
    if isinstance(dtype, pd.SparseDtype):
        return _of_series(series.sparse.to_dense())
    if isinstance(dtype, pd.IntervalDtype):  # Arrow cannot tell their distinct values.
        codes, levels = series.factorize(sort=True)
        return Values(_coded(codes, pa.array(levels).storage), str(dtype))
    if dtype == np.object_:
        gaps = series.isna().to_numpy()
        nan = gaps.any() and isinstance(series.iloc[gaps.argmax()], float)
        return Values(of_objects(series.where(~gaps, None).tolist()), OBJECT_NAN if nan else OBJECT)
    data = pa.array(series, from_pandas=True)
    data = data.combine_chunks() if isinstance(data, pa.ChunkedArray) else data
    name = ARROW if isinstance(dtype, pd.ArrowDtype) else str(dtype)
    return _of_arrow(data, data.type, f"string[{dtype.storage}]" if name == "string" else name)


def _coded(codes: Ints, levels: pa.Array, ordered: bool = False) -> pa.Array:
    return pa.DictionaryArray.from_arrays(pa.array(codes, mask=codes < 0), levels, ordered=ordered)


def _of_arrow(data: pa.Array, kind: pa.DataType, dtype: str) -> Values:
    """In a type that Arrow can compare. `kind` and `dtype` are those that the source declares."""
    if pa.types.is_dictionary(kind):
        return Values(data, CATEGORY)
    if str(kind) == "extension<arrow.uuid>":
        return Values(of_objects(data.to_pylist()), OBJECT)
    if pa.types.is_nested((data := getattr(data, "storage", data)).type):
        raise TypeError(f"it holds nested values, of type {data.type}")
    if pa.types.is_decimal(kind) and kind.bit_width < 128:
        data = data.cast(pa.decimal128(kind.precision, kind.scale))
    # "string[pyarrow]" is a dtype of pandas' own.
    if _beyond_python(data) or re.fullmatch(r"(?!string).*\[pyarrow\]", dtype):
        dtype = ARROW
    wider, undone = _WIDER.get(str(kind), (data.type, ""))
    dtype = undone or (dtype if _NAMED.fullmatch(dtype) else "")
    return Values(plain_floats(data.cast(wider)), dtype)


def _beyond_python(data: pa.Array) -> bool:
    """Python's times of day have no nanoseconds, and its dates no `infinity`, as databases' do."""
    if data.type == "date32":
        return not all_match(data.unique().cast("string"), r"0{0,3}[1-9]\d{0,3}-\d\d-\d\d")
    return data.type == "time64[ns]" and bool(pc.max(pc.nanosecond(data)).as_py())
