"""A run's folder: its Orbax checkpoints and metrics log."""

import json
import tempfile
from pathlib import Path
from typing import Any

import jax
import orbax.checkpoint as ocp

from lomt_jax.errors import InputError
from lomt_jax.runs.files import write_whole
from lomt_jax.runs.folder import record_of

BYTES_OF_METADATA = 8192  # for each array, generously


def _arrays(state: Any) -> list[jax.Array]:
    return [leaf for leaf in jax.tree.leaves(state) if leaf.size]  # Orbax refuses empty arrays


def resumable_settings(folder: Path) -> dict[str, Any]:
    """The settings of the run in a folder, if it has reached a checkpoint."""
    record = record_of(folder)
    return record.settings if record and any(p.name.isdigit() for p in folder.glob("checkpoints/*")) else {}


class Checkpoints:
    def __init__(self, folder: Path) -> None:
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
            lines = self.log_file.read_bytes().split(b"\n")[:-1]
            try:
                kept = [line for line in lines if json.loads(line)["step"] <= step]
            except (ValueError, KeyError, TypeError) as error:
                raise InputError(f"{self.log_file}: is damaged; mend or delete it to resume") from error
            write_whole(self.log_file, b"".join(line + b"\n" for line in kept))
        return step, state

    def save(self, step: int, state: Any) -> None:
        arrays = _arrays(state)
        try:
            # Try the space first: TensorStore meets a full disk with a traceback for every array.
            with tempfile.TemporaryFile(dir=self.manager.directory) as probe:
                probe.writelines(bytes(array.nbytes + BYTES_OF_METADATA) for array in arrays)
            self.manager.save(step, args=ocp.args.StandardSave(arrays))
        except (OSError, ValueError) as error:
            cause = str(error).split(" [")[0].rpartition(": ")[2]  # TensorStore nests its causes
            raise InputError(f"{self.manager.directory}: cannot save step {step}: {cause}") from error

    def log(self, step: int, metrics: dict[str, float]) -> None:
        if jax.process_index() == 0:
            with self.log_file.open("a") as file:
                file.write(json.dumps({"step": step, **metrics}) + "\n")
