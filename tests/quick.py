"""Without real data, compiling outweighs running. Importing this makes programs that compile sooner."""

import math
import os

from lomt_jax.nn import layers

WINOGRAD_CHANNELS = layers.WINOGRAD_CHANNELS

if not os.environ.get("LOMT_DATA"):
    os.environ["XLA_FLAGS"] = f"--xla_backend_optimization_level=0 {os.environ.get('XLA_FLAGS', '')}"
    layers.WINOGRAD_CHANNELS = math.inf  # but for the `with_winograd` fixture, and commands in a new process
