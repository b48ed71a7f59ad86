"""Small operations on records and on lists of them."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import TypeVar

from pacgym.arrays import Json, Record

Item = TypeVar("Item")
Key = TypeVar("Key")


def grouped(items: Iterable[Item], key: Callable[[Item], Key]) -> dict[Key, list[Item]]:
    """The groups come in the order of their first items."""
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return groups


def without(record: Record, *names: str) -> Json:
    return {name: record[name] for name in record if name not in names}


def prefixed(prefix: str, record: Record) -> Json:
    """For a record that is kept flat among others, as in an archive or a row of a table."""
    return {prefix + name: value for name, value in record.items()}


def part(prefix: str, flat: Record) -> Json:
    """The record that was `prefixed`."""
    return {name.removeprefix(prefix): flat[name] for name in flat if name.startswith(prefix)}
