"""Results on standard output; progress and messages on standard error."""

from collections.abc import Iterable, Sequence

from rich import box
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn
from rich.table import Table

messages = Console(stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True)
results = Console(markup=False, emoji=False, highlight=False, soft_wrap=True, width=1000)


def progress_bar(beside_results: bool = False) -> Progress:
    """Drawn on a terminal only, and not where results are scrolling past on it."""
    return Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        MofNCompleteColumn(),
        TimeRemainingColumn(),
        console=messages,
        transient=True,
        redirect_stdout=False,
        disable=not messages.is_terminal or (beside_results and results.is_terminal),
    )


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """As Markdown, ready to paste. Prints nothing without rows."""
    table = Table(*header, box=box.MARKDOWN)
    for row in rows:
        table.add_row(*map(str, row))
    if table.row_count:
        results.print(table)


def percent(share: float | None) -> str:
    return "" if share is None else f"{100 * share:.1f}"
