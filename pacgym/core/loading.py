"""Users' Python files. Each command runs them afresh, so that it never measures an old version."""

import contextlib
import hashlib
import importlib
import re
import sys
import traceback
import types
from collections.abc import Iterator
from pathlib import Path

from pacgym.core.budget import OutOfCallsError
from pacgym.errors import InputError, UserCodeError, explained
from pacgym.paths import relative

MODULE_PREFIX = "pacgym_user_"

# The folders of a frame's file, and of an absolute path in a message.
_FOLDERS = re.compile(r'(?<=File ").*[/\\](?=.*", line)|(?<![\w.)\]])(\w:)?([/\\]+[\w.-]+)+[/\\]+')

_loaded: dict[Path, types.ModuleType] = {}
# For each folder that a file came from, the modules that the caller had imported by then.
_callers: dict[Path, dict[str, str | None]] = {}
_added_to_path: list[str] = []


def digest(path: Path) -> str | None:
    return hashlib.sha256(path.read_bytes()).hexdigest() if path.is_file() else None


def load(path: Path, name: str) -> object:
    """What this file calls `name`. A file runs once, until `unload` is called."""
    if path not in _loaded:
        _loaded[path] = _run(path)
    if not hasattr(_loaded[path], name):
        raise InputError(f"{relative(path)} defines no {name!r}")
    return getattr(_loaded[path], name)


def unload() -> None:
    """Drop the loaded files, and the modules beside them that they imported or that changed."""
    _loaded.clear()
    for folder, known in _callers.items():
        for name, file in list(_modules_in(folder)):
            if name.partition(".")[0] not in known or known.get(name) not in (None, digest(file)):
                _drop(name)
    _callers.clear()
    importlib.invalidate_caches()


def _drop(name: str) -> None:
    module = sys.modules.pop(name)
    (parent, _, own) = name.rpartition(".")
    # `from package import module` would find it in a package that stays.
    if getattr(sys.modules.get(parent), own, None) is module:
        delattr(sys.modules[parent], own)
    # The bytecode cache can miss an edit that was made within the same second.
    with contextlib.suppress(OSError):
        Path(getattr(module, "__cached__", None) or "").unlink()


def data_read(choice: str) -> list[str]:
    """The files that `file.py:name` opens as it loads, from its own folder or the current one."""
    file = choice.rpartition(":")[0]
    path = Path(file).expanduser().resolve()
    opened = list[Path]()
    watching = True

    def note(event: str, given: tuple[object, ...]) -> None:
        if watching and event == "open" and isinstance(given[0], str | Path) and given[1] == "r":
            opened.append(Path(given[0]).absolute())

    sys.addaudithook(note)
    try:
        _loaded[path] = _run(path)
    finally:
        watching = False  # Python cannot remove a hook.
    near = (each for each in opened if {path.parent, Path.cwd()} & {*each.parents})
    own = (each for each in near if not each.is_relative_to(sys.prefix) and each.is_file())
    return [str(each) for each in own if each.suffix not in (".py", ".pyc")]


def _modules_in(folder: Path) -> Iterator[tuple[str, Path]]:
    """The modules that were imported from this folder itself, not from an environment in it."""
    for name, module in sys.modules.copy().items():
        top = name.partition(".")[0]
        file = getattr(module, "__dict__", {}).get("__file__")
        if top != "pacgym" and isinstance(file, str) and file.startswith(str(folder)):
            path = Path(file)
            if path.suffix == ".py" and folder / top in (path.with_suffix(""), *path.parents):
                yield name, path


def _run(path: Path) -> types.ModuleType:
    import cloudpickle

    with explained("read", relative(path)):
        source = path.read_bytes()
    folder = str(path.parent)
    if path.parent not in _callers:
        _callers[path.parent] = {name: digest(file) for name, file in _modules_in(path.parent)}
    if folder in _added_to_path or folder not in sys.path:
        # After the installed packages, but before the folders of earlier files.
        _added_to_path[:] = dict.fromkeys([folder, *_added_to_path])
        sys.path[:] = [each for each in sys.path if each not in _added_to_path] + _added_to_path
    module = types.ModuleType(MODULE_PREFIX + hashlib.sha256(bytes(path)).hexdigest()[:16])
    module.__file__ = str(path)
    sys.modules[module.__name__] = module
    cloudpickle.register_pickle_by_value(module)
    with blamed(f"loading {relative(path)}", path.name):
        exec(compile(source, path, "exec"), module.__dict__)
    return module


@contextlib.contextmanager
def blamed(code: str, file: str = "") -> Iterator[None]:
    """Whatever goes wrong in this block is the fault of the user's `code`, which is in `file`."""
    try:
        yield
    except (KeyboardInterrupt, OutOfCallsError, UserCodeError):
        raise
    except BaseException as error:
        raise UserCodeError(f"{code} raised {describe(error, file)}") from error


def describe(error: BaseException, file: str) -> str:
    """An exception on one line, with the last line of this file that it passed through."""
    frames = traceback.extract_tb(error.__traceback__)
    lines = [frame.lineno for frame in frames if Path(frame.filename).name == file]
    where = f" at line {lines[-1]}" if lines else ""
    return f"{type(error).__name__}{where}: {' '.join(str(error).split())}"


def portable_traceback(error: UserCodeError) -> str:
    """That of the user's own exception, with files by their names alone, since it is stored."""
    return _FOLDERS.sub("", "".join(traceback.format_exception(error.__cause__ or error))).strip()


def blamed_file(error: BaseException) -> str | None:
    """The name of the user's file that was running when this was raised, if one was."""
    spaces = [frame.f_globals for frame, _ in traceback.walk_tb(error.__traceback__)]
    own = [each for each in spaces if each.get("__name__", "").startswith(MODULE_PREFIX)]
    return Path(own[-1]["__file__"]).name if own else None
