"""The shapes of arrays that hold polygons, whether NumPy's on the host or JAX's inside a fit."""

from typing import Any

from jaxtyping import Float

Polygon = Float[Any, "vertices 2"]
Outline = Float[Any, "14 2"]  # the top edge from left to right, then the bottom edge back
Outlines = Float[Any, "instances 14 2"]
