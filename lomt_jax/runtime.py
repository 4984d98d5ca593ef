"""Process-wide settings that make JAX fast on a CPU. The command applies them; a program may."""

import ctypes
import os
import platform
import tempfile
from pathlib import Path

import jax
from jax.experimental import multihost_utils

from lomt_jax.runs.console import messages, results

_M_TRIM_THRESHOLD, _M_MMAP_MAX, _M_ARENA_MAX = -1, -4, -8  # from glibc's malloc.h


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "lomt_jax")


def _is_writable(folder: Path) -> bool:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError:
        return False
    return True


def speed_up() -> None:
    """Keep compiled programs on disk, and freed memory in the process. Call it before any JAX work."""
    if jax.config.values["jax_compilation_cache_dir"] is None and _is_writable(cache_folder() / "compiled"):
        jax.config.update("jax_compilation_cache_dir", str(cache_folder() / "compiled"))
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.05)
    keep_freed_memory()


def keep_freed_memory() -> None:
    if platform.libc_ver()[0] == "glibc":
        # XLA allocates its scratch space on every call. By default glibc hands blocks that large
        # back to the kernel, and each call then pays for the page faults again. A second arena
        # would let threads compile a quarter faster, but it always hands back blocks over 64 MB.
        for option, value in ((_M_ARENA_MAX, 1), (_M_MMAP_MAX, 0), (_M_TRIM_THRESHOLD, 2**31 - 1)):
            ctypes.CDLL(None).mallopt(option, value)


def join(coordinator: str, processes: int | None = None, process: int | None = None) -> None:
    """Become one of several processes that run the same call. Only the first prints."""
    # Left to itself, the coordinator would listen on every interface.
    jax.distributed.initialize(coordinator, processes, process, coordinator_bind_address=coordinator)
    # The first exchange waits only 30 seconds for the others, so it comes before they can drift apart.
    multihost_utils.sync_global_devices("join")
    if jax.process_index() > 0:
        messages.quiet = results.quiet = True
