"""Progress bars and notes, on standard error."""

import contextlib
import warnings
from collections.abc import Callable, Iterator

from rich import progress
from rich.console import Console

from pacgym.core.setup import Setup
from pacgym.lab.formatting import printable

_TIMED_SECONDS, _WORTH_SAYING_SECONDS = 0.2, 30


@contextlib.contextmanager
def each_warning_once() -> Iterator[None]:
    """A check may warn on every call, and pandas makes Python forget what it has shown."""
    show = warnings.showwarning
    shown = set[tuple[str, ...]]()

    def once(*warning: object) -> None:
        if (key := tuple(map(str, warning[:4]))) not in shown:
            shown.add(key)
            show(*warning)  # type: ignore[arg-type]

    warnings.showwarning = once  # type: ignore[assignment]
    try:
        yield
    finally:
        warnings.showwarning = show


class Progress:
    def __init__(self, shown: bool) -> None:
        self._shown = shown
        self._calls = 0.0
        self._console = Console(stderr=True, markup=False, highlight=False, soft_wrap=True)

    def note(self, text: str, *, always: bool = False) -> None:
        if self._shown or always:
            self._console.print(printable(text))

    def forecast(self, calls: float) -> None:
        """Once a user's tester has been timed, say how long so many of its calls will take."""
        self._calls = calls

    def _say_duration(self, setup: Setup) -> None:
        each = setup.budget.seconds / setup.budget.spent
        seconds = each * self._calls / setup.workers
        self._calls = 0
        time = f"{seconds:.0f} seconds" if seconds < 120 else f"{seconds / 60:,.0f} minutes"
        if seconds >= _WORTH_SAYING_SECONDS:
            self.note(
                f"Your tester takes about {1000 * each:.2g} ms a call, so this run takes about "
                f"{time}, or less if a lie always wins. To shorten it, give --max-calls or "
                "--workers, or write a batched tester. Ctrl-C keeps what has been found.",
                always=True,
            )

    @contextlib.contextmanager
    def stage(
        self, name: str, total: int, setup: Setup | None = None
    ) -> Iterator[Callable[[int], None]]:
        """Gives the function that advances it. Trials of a `setup` do so by themselves."""
        total *= setup.rounds if setup else 1
        bar = progress.Progress(
            progress.TextColumn("{task.description:<26}", markup=False),
            progress.BarColumn(30),
            progress.TaskProgressColumn(),
            progress.TimeElapsedColumn(),
            console=self._console,
            disable=not self._shown,
            redirect_stdout=False,
        )
        task = bar.add_task(name, total=total)

        def advance(amount: int) -> None:
            bar.advance(task, amount)
            if self._calls and setup and setup.budget.seconds > _TIMED_SECONDS:
                self._say_duration(setup)

        if setup:
            setup.budget.on_charge = advance
        with bar if self._shown else contextlib.nullcontext():
            yield advance
            bar.update(task, completed=total)
