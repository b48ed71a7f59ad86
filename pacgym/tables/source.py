"""What a table may be given as, and the options for reading it."""

import io
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Protocol, TypeAlias, runtime_checkable

from pacgym import limits
from pacgym.errors import InputError, explained

if TYPE_CHECKING:
    import pandas as pd
    import pyarrow as pa

PARQUET = (".parquet", ".pq")
WORKBOOKS = (".xlsx", ".xlsm")
_OTHER_FORMATS = {".zip", ".bz2", ".xz", ".zst", ".xls", ".xlsb", ".ods", ".feather", ".pkl"}
_LINE = 2**20


@runtime_checkable
class DataFrame(Protocol):
    """That of pandas, known without importing pandas."""

    @property
    def columns(self) -> "pd.Index": ...
    @property
    def index(self) -> "pd.Index": ...
    def items(self) -> Iterable[tuple[object, "pd.Series"]]: ...


Source: TypeAlias = Path | DataFrame


class Reading(Protocol):
    """The settings that say how any table is read."""

    @property
    def encoding(self) -> str: ...
    @property
    def missing(self) -> str: ...
    @property
    def weight(self) -> str | None: ...
    @property
    def no_header(self) -> bool: ...


def suffix(source: Source) -> str:
    return source.suffix.lower() if isinstance(source, Path) else ""


def shown(source: Source) -> str:
    """What messages call it."""
    return str(source) if isinstance(source, Path) else "DataFrame"


def is_text(source: Source) -> bool:
    return isinstance(source, Path) and suffix(source) not in (".npy", *PARQUET, *WORKBOOKS)


def within_limit(source: Source, size: int, state: str = " once unpacked") -> None:
    if size > limits.TABLE_BYTES:
        raise InputError(
            f"{shown(source)} is over the limit of {limits.TABLE_BYTES:,} bytes{state}: keep "
            "fewer columns, or give each row once, with a column of counts as --weight"
        )


@contextmanager
def opening(path: Path) -> Iterator[None]:
    """Around the reading of a file."""
    with explained("read", path):
        within_limit(path, path.stat().st_size, "")
        if not path.is_file():
            raise InputError(f"{path} is not an ordinary file")
        yield


@contextmanager
def unpacked(path: Path) -> Iterator["pa.NativeFile"]:
    import pyarrow as pa

    packing = "gzip" if suffix(path) == ".gz" else None
    with opening(path), pa.input_stream(pa.OSFile(str(path)), packing) as file:
        yield file


def read_lines(path: Path, encoding: str) -> Iterator[str]:
    try:
        with unpacked(path) as raw:
            file = io.TextIOWrapper(raw, encoding, newline="")
            while line := file.readline(_LINE):
                if len(line) == _LINE:
                    raise InputError(f"{path} has a line of over {_LINE:,} characters")
                yield line
    except UnicodeError:
        if suffix(path) in _OTHER_FORMATS:
            raise InputError(
                f"{path} is in the {path.suffix} format, which is not read: save it as .csv, "
                ".csv.gz, .parquet or .xlsx"
            ) from None
        raise InputError(
            f"{path} is not {encoding} text: name its encoding with --encoding or, if it is no "
            "text, end its name in .gz, .parquet or .xlsx"
        ) from None
    except LookupError:
        raise InputError(f"unknown encoding {encoding!r} in --encoding") from None
