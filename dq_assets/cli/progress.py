"""Signs of life during long work, on a terminal's stderr. A pipe or a log gets none."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def working(label: str) -> Iterator[Callable[[str], None]]:
    """A spinner with the time so far. The function given changes its label."""
    if not sys.stderr.isatty():
        yield lambda text: None
        return
    from rich.console import Console
    from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

    columns = [SpinnerColumn(), TextColumn("{task.description}", markup=False), TimeElapsedColumn()]
    console = Console(file=sys.stderr, soft_wrap=True)
    with Progress(*columns, console=console, transient=True, redirect_stdout=sys.stdout.isatty()) as progress:
        task = progress.add_task(label)
        yield lambda text: progress.update(task, description=text)
