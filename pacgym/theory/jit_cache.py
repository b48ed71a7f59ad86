"""Numba's cache on disk, made safe to lose: what cannot be read back intact is compiled again."""

import contextlib
import hashlib
import pickle
from collections.abc import Callable

from numba.core.caching import FunctionCache, IndexDataCacheFile


class _CheckedFiles(IndexDataCacheFile):
    """Machine code with a changed byte would still load, so each entry carries a digest.

    An entry also says what it was compiled from. Numba writes the index first, and a failed write
    would leave it pointing at an older entry.
    """

    def save(self, key: object, data: object) -> None:
        entry = self._dump((self._source_stamp, key, data))
        super().save(key, (hashlib.sha256(entry).digest(), entry))

    def load(self, key: object) -> object:
        digest, entry = super().load(key) or (None, b"")
        if digest != hashlib.sha256(entry).digest():
            return None
        stamp, stored_key, data = pickle.loads(entry)
        return data if (stamp, stored_key) == (self._source_stamp, key) else None

    def _load_index(self) -> object:
        try:
            return super()._load_index()
        except Exception:  # A damaged pickle can raise anything. The next save replaces it.
            return {}


class SafeCache(FunctionCache):
    """It raises RuntimeError if no folder for the cache is writable."""

    def __init__(self, function: Callable[..., object]) -> None:
        super().__init__(function)
        # Entries have a form of their own, so their files have names of their own.
        name, stamp = f"{self._impl.filename_base}.checked", self._impl.locator.get_source_stamp()
        self._cache_file = _CheckedFiles(self.cache_path, name, stamp)

    def load_overload(self, sig: object, target_context: object) -> object:
        try:
            return super().load_overload(sig, target_context)
        except Exception:
            return None

    def save_overload(self, sig: object, data: object) -> None:
        with contextlib.suppress(Exception):
            super().save_overload(sig, data)
