"""The user's own files that a Python file imports, found without running it."""

import ast
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path


def with_imports(path: Path, read: Callable[[Path], bytes], packages: bool = True) -> list[Path]:
    """The file and, if it is Python, the modules and packages beside it that it imports."""
    found = [path]
    for file in found:
        content = read(file)
        meant = _imported(content, file, path.parent) if file.suffix == ".py" else []
        # Stored fingerprints depend on this order.
        modules = sorted(each for each in meant if each.parent == path.parent)
        for each in modules + meant * packages:
            if each not in found and each.is_file():
                found.append(each)
    return found


@lru_cache
def _imported(source: bytes, file: Path, top: Path) -> list[Path]:
    """Each file that an import in this source could mean."""
    try:
        tree = ast.parse(source)
    except (SyntaxError, ValueError):  # Loading it will say so, with the line.
        return []
    found = []
    for node in ast.walk(tree):
        if not isinstance(node, ast.Import | ast.ImportFrom):
            continue
        level = getattr(node, "level", 0)
        module = getattr(node, "module", None) or ""
        for alias in node.names:
            place = file.parents[min(level, len(file.parents)) - 1] if level else top
            for part in filter(None, f"{module}.{alias.name}".split(".")):
                place /= part
                if place == top / "pacgym":
                    break
                found += [place / "__init__.py", place.with_name(f"{part}.py")]
    return found
