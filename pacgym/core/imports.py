"""The user's own files that a Python file imports, found without running it."""

import ast
from collections.abc import Callable, Iterator
from functools import lru_cache
from pathlib import Path


def with_imports(path: Path, read: Callable[[Path], bytes], packages: bool = True) -> list[Path]:
    """The file and, if it is Python, the modules and packages beside it that it imports."""
    found = [path]
    for each in found:
        content = read(each)
        if each.suffix == ".py":
            beside = [path.parent / f"{name}.py" for name in _imports(content)]
            if packages:
                beside += _in_packages(content, each, path.parent)
            found += [b for b in dict.fromkeys(beside) if b not in found and b.is_file()]
    return found


@lru_cache(maxsize=32)
def _import_nodes(source: bytes) -> list[ast.Import | ast.ImportFrom]:
    try:
        nodes = list(ast.walk(ast.parse(source)))
    except (SyntaxError, ValueError):  # Loading it will say so, with the line.
        return []
    return [node for node in nodes if isinstance(node, ast.Import | ast.ImportFrom)]


def _imports(source: bytes) -> list[str]:
    nodes = _import_nodes(source)
    names = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    return sorted({*names, *(n.module or "" for n in nodes if isinstance(n, ast.ImportFrom))})


def _in_packages(source: bytes, file: Path, top: Path) -> Iterator[Path]:
    """Each file that a dotted or relative import in `file` could mean."""
    for node in _import_nodes(source):
        start, prefix = top, ""
        if isinstance(node, ast.ImportFrom):
            prefix = f"{node.module}." if node.module else ""
            start = file.parents[min(node.level, len(file.parents)) - 1] if node.level else top
        for alias in node.names:
            if start == top and (prefix + alias.name).partition(".")[0] == "pacgym":
                continue
            place = start
            for part in (prefix + alias.name).removesuffix(".*").split("."):
                place /= part
                if part != "*":
                    yield from (place / "__init__.py", place.with_name(f"{part}.py"))
