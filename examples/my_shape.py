"""A shape model and a cost of your own: arcs of one width, which would rather be loose than cut a letter.

lomt detect photo.jpg --preset examples/my_shape.py:make
lomt compare shape:examples/my_shape.py:make --optimizers pso,adam
"""

from dataclasses import dataclass, replace

from lomt_jax.detect.presets import PRESETS
from lomt_jax.detect.shape_models import ShapeModel
from lomt_jax.geometry.ribbon import ALONG, Ribbon


@dataclass(frozen=True)
class Arc(ShapeModel):
    shift: tuple = (0.5, 0.5)  # each field is how far that parameter may go either way
    stretch: float = 0.3
    bend: float = 0.5
    width: float = 0.4
    widths = ("width",)

    def ribbon(self, patch):
        start = patch.start
        turn = (start.headings[-1] - start.headings[0]) / 2 + self.bend
        return Ribbon(
            centre=start.centre + self.shift * start.half_widths[0],
            length=start.length * (1 + self.stretch),
            headings=start.headings.mean() + turn * ALONG,
            half_widths=start.half_widths * (1 + self.width),
        )


def generous(outline, patch):
    held = patch.text_inside(outline)
    return (3 * (patch.text - held) + patch.area(outline) - held) / patch.text


def make():
    return replace(PRESETS["default"], model=Arc(), cost=generous)
