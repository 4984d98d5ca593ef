"""A run's folder: its settings, Orbax checkpoints and metrics log."""

import json
from pathlib import Path
from typing import Any

import jax
import orbax.checkpoint as ocp

from lomt_jax import run_folder
from lomt_jax.errors import InputError
from lomt_jax.files import write_whole


def _arrays(state: Any) -> list[jax.Array]:
    return [leaf for leaf in jax.tree.leaves(state) if leaf.size]  # Orbax refuses empty arrays


class Checkpoints:
    def __init__(self, folder: Path, settings: dict[str, Any]) -> None:
        run_folder.claim(folder, settings)
        self.log_file = folder / "metrics.jsonl"
        options = ocp.CheckpointManagerOptions(
            max_to_keep=2, enable_async_checkpointing=False, cleanup_tmp_directories=True
        )
        self.manager = ocp.CheckpointManager(folder.resolve() / "checkpoints", options=options)

    def restore(self, state: Any) -> tuple[int, Any]:
        """The last saved step and its state, or step 0 and `state` itself."""
        step = self.manager.latest_step() or 0
        if step:
            try:
                stored = iter(self.manager.restore(step, args=ocp.args.StandardRestore(_arrays(state))))
                state = jax.tree.map(lambda leaf: next(stored) if leaf.size else leaf, state)
            except Exception as error:  # Orbax and TensorStore raise many kinds
                raise InputError(
                    f"{self.manager.directory}/{step}: damaged checkpoint ({type(error).__name__}); "
                    "delete that folder to resume from the one before"
                ) from error
        if self.log_file.exists() and jax.process_index() == 0:
            # A killed run may have logged steps that it will now repeat, and half a line.
            lines = self.log_file.read_text().split("\n")[:-1]
            write_whole(self.log_file, "".join(f"{x}\n" for x in lines if json.loads(x)["step"] <= step))
        return step, state

    def save(self, step: int, state: Any) -> None:
        try:
            self.manager.save(step, args=ocp.args.StandardSave(_arrays(state)))
        except (OSError, ValueError) as error:
            cause = str(error).split(" [")[0].rpartition(": ")[2]  # TensorStore nests its causes
            raise InputError(f"{self.manager.directory}: cannot save step {step}: {cause}") from error

    def log(self, step: int, metrics: dict[str, float]) -> None:
        if jax.process_index() == 0:
            with self.log_file.open("a") as file:
                file.write(json.dumps({"step": step, **metrics}) + "\n")
