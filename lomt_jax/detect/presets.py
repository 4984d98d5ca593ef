"""A preset is a value that picks the pipeline's stages. Vary one with `dataclasses.replace`."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from lomt_jax import optim
from lomt_jax.detect import shape_costs, starts
from lomt_jax.detect.checking import Checked
from lomt_jax.detect.east.boxes import RotatedBoxes
from lomt_jax.detect.east.network import DEFAULT_SIZE
from lomt_jax.detect.merge import MergeRule
from lomt_jax.detect.mser import FromCharacters
from lomt_jax.detect.proposals import Components
from lomt_jax.detect.regions import Proposal
from lomt_jax.detect.scene import Scene
from lomt_jax.detect.shape_fit import BEND, EVALUATIONS, SWARM
from lomt_jax.detect.shape_models import Points, ShapeModel
from lomt_jax.detect.strokes.words import StrokeWords
from lomt_jax.errors import InputError, choose
from lomt_jax.runs.user_code import is_reference, load_reference

SIZE_RANGE = (32, 4096)
# A split word looks much like two words, so only a near certainty is worth acting on.
WORDS = MergeRule("icmn-words", max_gap=0.5, threshold=0.95)
# Training at ten negatives to a positive makes the network shy, which a low threshold undoes.
LINES = MergeRule("icmn-lines", max_gap=2.0, threshold=0.15)


@dataclass(frozen=True, kw_only=True)
class Preset:
    propose: Callable[[Scene], list[Proposal]]
    start: Callable[[Proposal, Scene], starts.Start]
    optimizer: optim.Optimizer | None  # None keeps the starting ribbon
    cost: shape_costs.ShapeCost = shape_costs.overlap
    model: ShapeModel = BEND
    evaluations: int = EVALUATIONS
    stall: optim.Stall | None = None
    merge_words: MergeRule | None = None
    merge_lines: MergeRule | None = LINES
    size: int = DEFAULT_SIZE
    enlargements: tuple[float, ...] = ()  # of the size, for further passes whose maps are averaged in
    zooms: bool = (
        True  # look again: closer at small print, and from further off at a word that fills the picture
    )
    uses_network: bool = True

    @property
    def uses_boxes(self) -> bool:
        """Whether the network must make its maps of boxes, which a stage of the user's may read."""
        return getattr(self.propose, "uses_boxes", True)

    def __post_init__(self) -> None:
        if not SIZE_RANGE[0] <= self.size <= SIZE_RANGE[1]:
            raise InputError(f"size must be between {SIZE_RANGE[0]} and {SIZE_RANGE[1]}, not {self.size}")


PRESETS = {
    "default": Preset(propose=Checked(), start=starts.from_pixels, optimizer=SWARM),
    "paper": Preset(
        propose=RotatedBoxes(),
        start=FromCharacters(),
        optimizer=optim.pso_tsa(),
        cost=shape_costs.aggregation,
        model=Points(),
        stall=optim.Stall(1e-3, 5),
        merge_words=MergeRule("icmn-words"),
    ),
    "swt": Preset(propose=StrokeWords(), start=starts.from_box, optimizer=None, size=640, uses_network=False),
}
# A mean of maps is seldom as sure as one of them, and seldom wrong, so its thresholds are lower.
PRESETS["accurate"] = replace(
    PRESETS["default"],
    enlargements=(1.25, 1.5),
    propose=Checked(Components(threshold=0.4, min_score=0.55), threshold=0.2),
)
PRESETS |= {"lomt": PRESETS["paper"], "dghpso": PRESETS["swt"]}  # by the paper that each comes from


def preset_named(name: str) -> Preset:
    """One of `PRESETS`, or `my_file.py:factory`."""
    made = load_reference(name)() if is_reference(name) else choose("preset", name, PRESETS)
    if not isinstance(made, Preset):
        raise InputError(f"{name} must return a Preset")
    return made
