"""The `lomt` command. Each command imports its work only when it runs, so that `--help` is quick."""

import gc
import io
import sys
from typing import Annotated

import typer

from lomt_jax.cli import animate, bench, check, compare, detect, evaluate, read, report, score, train
from lomt_jax.errors import InputError

YOUNG_OBJECTS = 200_000

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
app.command()(detect.detect)
app.command()(read.read)
app.command("eval")(evaluate.evaluate)
app.command()(score.score)
app.add_typer(train.app, name="train")
app.command()(compare.compare)
app.command()(report.report)
app.command()(animate.animate)
app.command()(bench.bench)
app.command()(check.check)


@app.callback()
def start(
    context: typer.Context,
    coordinator: Annotated[
        str | None, typer.Option(help="HOST:PORT of process 0, to run on several.")
    ] = None,
    processes: Annotated[int | None, typer.Option(help="How many processes run the command.")] = None,
    process: Annotated[int | None, typer.Option(help="This one's number, from 0.")] = None,
) -> None:
    """Curved scene-text detection and recognition, and a test bed for swarm optimizers."""
    if context.invoked_subcommand != "score" and "--help" not in sys.argv:
        # Importing and tracing make many lasting objects, which the collector would walk over and over.
        gc.set_threshold(YOUNG_OBJECTS)
        from lomt_jax import runtime

        runtime.speed_up()
        if context.invoked_subcommand in ("detect", "read"):
            from lomt_jax import traces

            context.with_resource(traces.kept_in(runtime.cache_folder() / "traced"))
        gc.freeze()
        if coordinator:
            runtime.join(coordinator, processes, process)


def main(arguments: list[str] | None = None) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # a file's name must not end the run on an old terminal
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(arguments, prog_name="lomt")
    except (InputError, OSError) as error:
        named = isinstance(error, OSError) and error.filename
        print(f"{error.filename}: {error.strerror}" if named else error, file=sys.stderr)  # type: ignore[union-attr]
        sys.exit(1)
