from typing import Annotated

from typer import Exit, Option


def check(
    images: Annotated[int, Option(min=2, help="Rendered scenes to work on.")] = 16,
    cold: Annotated[
        bool, Option("--cold", help="Run everything once, so that the times include compiling.")
    ] = False,
) -> None:
    """Check a GPU's results against the CPU's, and time both. Needs no data."""
    from lomt_jax.eval.bench.timing import duration
    from lomt_jax.runs.console import messages, print_table
    from lomt_jax.train.device_check import check_device

    device, checks = check_device(images, cold)
    if device == "cpu":
        messages.print(
            "JAX sees no accelerator, so the CPU ran an accelerator's branches; the cuda extra adds one"
        )
    rows = (
        [
            c.name,
            duration(c.cpu_seconds),
            duration(c.seconds),
            f"{c.difference:.1e}",
            f"{c.tolerance:g}",
            "ok" if c.passed else "DIFFERS",
        ]
        for c in checks
    )
    print_table(
        [
            "work",
            "CPU",
            f"{device}, as an accelerator" if device == "cpu" else device,
            "difference",
            "allowed",
            "",
        ],
        rows,
    )
    if not all(c.passed for c in checks):
        raise Exit(1)
