"""What a table may be given as, and the options for reading it."""

import codecs
import gzip
import io
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Protocol, TypeAlias, runtime_checkable

from pacgym import limits
from pacgym.errors import InputError

PARQUET = (".parquet", ".pq")
WORKBOOKS = (".xlsx", ".xlsm")
_OTHER_FORMATS = {".zip", ".bz2", ".xz", ".zst", ".xls", ".xlsb", ".ods", ".feather", ".pkl"}
_LINE = 2**20


@runtime_checkable
class DataFrame(Protocol):
    """That of pandas, known without importing pandas."""

    @property
    def columns(self) -> Any: ...
    @property
    def index(self) -> Any: ...
    @property
    def iloc(self) -> Any: ...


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
    try:
        within_limit(path, path.stat().st_size, "")
        if not path.is_file():
            raise InputError(f"{path} is not an ordinary file")
        yield
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"{path} is cut short, or is no {path.suffix} file: {error}") from None
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror or error}") from None


class Text:
    """A file of text, unpacked and in UTF-8."""

    def __init__(self, path: Path, encoding: str) -> None:
        self._path, self._encoding = path, encoding
        with opening(path), gzip.open(path) if suffix(path) == ".gz" else path.open("rb") as file:
            content = file.read(limits.TABLE_BYTES + 1)
        within_limit(path, len(content))
        with self._decoding():
            if not codecs.lookup(encoding).name.startswith("utf-8"):
                content = content.decode(encoding).encode()
        self.content = content.removeprefix(codecs.BOM_UTF8)

    def lines(self) -> Iterator[str]:
        file = io.TextIOWrapper(io.BytesIO(self.content), "utf-8", newline="")
        with self._decoding():
            while line := file.readline(_LINE):
                if len(line) == _LINE:
                    raise InputError(f"{self._path} has a line of over {_LINE:,} characters")
                yield line

    @contextmanager
    def _decoding(self) -> Iterator[None]:
        try:
            yield
        except UnicodeError:
            problem = (
                f"is not {self._encoding} text: name its encoding with --encoding or, if it is no "
                "text, end its name in .gz, .parquet or .xlsx"
            )
            if (ending := suffix(self._path)) in _OTHER_FORMATS:
                problem = (
                    f"is in the {ending} format, which is not read: save it as .csv, .csv.gz, "
                    ".parquet or .xlsx"
                )
            raise InputError(f"{self._path} {problem}") from None
        except LookupError:
            raise InputError(f"unknown encoding {self._encoding!r} in --encoding") from None
