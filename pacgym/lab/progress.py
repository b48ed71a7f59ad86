"""Progress bars and notes, on standard error."""

import contextlib
from collections.abc import Callable, Iterator

from rich import progress
from rich.console import Console

from pacgym.lab.formatting import printable


class Progress:
    def __init__(self, shown: bool) -> None:
        self._shown = shown
        self.on_work: Callable[[], None] = lambda: None
        """Is called whenever a stage advances."""
        self._console = Console(stderr=True, markup=False, highlight=False, soft_wrap=True)

    def note(self, text: str, *, always: bool = False) -> None:
        if self._shown or always:
            self._console.print(printable(text))

    @contextlib.contextmanager
    def stage(self, name: str, total: int) -> Iterator[Callable[[int], None]]:
        """Gives the function to call with each amount of work done."""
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
            self.on_work()

        with bar if self._shown else contextlib.nullcontext():
            yield advance
            bar.update(task, completed=total)
