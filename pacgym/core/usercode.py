"""Users' own testers and provers, and the guards around them."""

import copy
import hashlib
import inspect
import sys
import traceback
import types
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from pacgym.arrays import Bools, Floats, Ints, Rng
from pacgym.core.message import Message
from pacgym.core.roles import Prompt
from pacgym.core.testers import IdentityTester
from pacgym.errors import InputError, UserCodeError
from pacgym.theory.identity import IdentityTest

F = TypeVar("F", bound=Callable[..., Any])

# One call in this many is made twice, to catch a tester with state or randomness of its own.
_RECHECK = 16


def batched(function: F) -> F:
    """Mark a tester that takes (trials, cells) arrays and returns a boolean for each row."""
    function.pacgym_batched = True  # type: ignore[attr-defined]
    return function


def is_user_code(choice: object) -> bool:
    return not isinstance(choice, str) or ":" in choice or choice.endswith(".py")


class UserCode:
    """An object that the user passed, or named as `file.py:name`."""

    def __init__(self, choice: object) -> None:
        self._choice = choice
        if isinstance(choice, str):
            file, _, name = choice.rpartition(":")
            if not file.endswith(".py"):
                raise InputError(f"{choice!r}: name a function and its file, as in mine.py:accept")
            path = Path(file).expanduser().resolve()
            self.target = _load(path, name)
            self._choice = f"{path}:{name}"
        else:
            self.target = choice
            named = choice if hasattr(choice, "__name__") else type(choice)
            source = getattr(inspect.getmodule(getattr(named, "run", named)), "__file__", None)
            path, name = Path(source or "<interactive>").resolve(), named.__name__
        self.reference = f"{path}:{name}"
        self.name = f"{path.name}:{name}"
        self.digest = hashlib.sha256(path.read_bytes()).hexdigest() if path.is_file() else None

    def __reduce__(self) -> tuple[type["UserCode"], tuple[object]]:
        return UserCode, (self._choice,)

    def call(self, function: Callable[..., Any], *args: Any, **keywords: Any) -> Any:
        try:
            return function(*args, **keywords)
        except (Exception, SystemExit) as error:
            raise UserCodeError(f"{self.name} raised {_describe(error, self.name)}") from error


def _describe(error: BaseException, name: str) -> str:
    file = name.partition(":")[0]
    frames = traceback.extract_tb(error.__traceback__)
    lines = [frame.lineno for frame in frames if Path(frame.filename).name == file]
    where = f" at line {lines[-1]}" if lines else ""
    return f"{type(error).__name__}{where}: {' '.join(str(error).split())}"


def _load(path: Path, name: str) -> Any:
    try:
        source = path.read_bytes()
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    # Keyed by content: a bytecode cache can miss an edit made within the same second.
    key = "pacgym_user_" + hashlib.sha256(bytes(path) + source).hexdigest()[:16]
    if key not in sys.modules:
        module = sys.modules[key] = types.ModuleType(key)
        module.__file__ = str(path)
        if str(path.parent) not in sys.path:
            sys.path.append(str(path.parent))
        try:
            exec(compile(source, path, "exec"), module.__dict__)
        except (Exception, SystemExit) as error:
            del sys.modules[key]
            raise UserCodeError(f"loading {path} raised {_describe(error, path.name)}") from error
    if not hasattr(sys.modules[key], name):
        raise InputError(f"{path} defines no {name!r}")
    return getattr(sys.modules[key], name)


class UserTester(IdentityTester):
    """`accept(claim, counts, epsilon, delta, rng)`, called by keyword on arrays of its own."""

    def __init__(self, test: IdentityTest, samples: int, code: UserCode) -> None:
        super().__init__(test, samples)
        self.code = code
        try:
            inspect.signature(code.target).bind(claim=0, counts=0, epsilon=0, delta=0, rng=0)
        except TypeError as error:
            raise UserCodeError(
                f"{code.name} must take the keywords claim, counts, epsilon, delta and rng: {error}"
            ) from None

    def __call__(self, claim: Floats, counts: Ints, rng: Rng) -> tuple[Bools, None]:
        counts = counts[:, 0]
        claim = np.broadcast_to(claim, counts.shape)
        seed = int(rng.integers(2**63))
        whole = getattr(self.code.target, "pacgym_batched", False)
        answers = self._ask(claim, counts, seed, whole)
        if whole:  # Its use of the stream may depend on the size of the batch.
            again = len(counts) if seed % (_RECHECK // 4) == 0 else 0
        else:
            again = (len(counts) + seed % _RECHECK) // _RECHECK
        if (
            again
            and (self._ask(claim[:again], counts[:again], seed, whole) != answers[:again]).any()
        ):
            raise UserCodeError(
                f"{self.code.name} gave two answers to the same call and seed: "
                "it must keep no state, and take all its randomness from rng"
            )
        return answers, None

    def _ask(self, claim: Floats, counts: Ints, seed: int, whole: bool) -> Bools:
        rng = np.random.default_rng(seed)

        def ask(claim: Floats, counts: Ints) -> Any:
            answer = self.code.call(
                self.code.target,
                claim=claim.copy(),
                counts=counts.copy(),
                epsilon=self.test.distance,
                delta=self.test.failure,
                rng=rng,
            )
            if whole and isinstance(answer, np.ndarray):
                if answer.dtype == np.bool_ and answer.shape == (len(counts),):
                    return answer.copy()
            elif not whole and isinstance(answer, bool | np.bool_):
                return answer
            wanted = f"an array of {len(counts)} booleans" if whole else "True or False"
            shown = " ".join(repr(answer).split())[:60]
            raise UserCodeError(f"{self.code.name} returned {shown}, not {wanted}")

        if whole:
            return ask(claim, counts)
        return np.fromiter(map(ask, claim, counts), np.bool_, len(counts))


class UserProver:
    """A function `respond(population, prompt, rng)`, or a class or object with that method.

    It is asked for one trial at a time: a random message shared by a batch would make the trials
    depend on each other, and the confidence interval wrong.
    """

    def __init__(self, code: UserCode, message: type[Message]) -> None:
        self.code, self._message = code, message
        target = code.call(code.target) if inspect.isclass(code.target) else code.target
        self._respond = getattr(target, "respond", target)

    def respond(self, population: Any, prompt: Prompt, rng: Rng) -> Message:
        messages = []
        for trial in range(prompt.trials):
            raw = self.code.call(self._respond, copy.deepcopy(population), prompt.only(trial), rng)
            if raw is None:
                raise UserCodeError(f"{self.code.name} returned None, not a message")
            # It may hand back one buffer every time.
            messages.append(copy.deepcopy(self._message.read(raw, prompt.settings, 1)))
        return self._message.join(messages)
