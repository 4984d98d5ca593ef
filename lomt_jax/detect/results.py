"""What was found in one image. It can export, draw and crop itself."""

import io
from dataclasses import dataclass, field
from typing import Any

import cv2
import numpy as np
from jaxtyping import Float
from PIL import Image

from lomt_jax.data.images import Pixels
from lomt_jax.data.pictures import Source
from lomt_jax.geometry.polygons import level_box, rectangle
from lomt_jax.geometry.rectify import straighten
from lomt_jax.geometry.types import Polygon

GREEN = (0, 230, 90)
NOTEBOOK_SIDE = 1280


def _height(polygon: Polygon) -> float:
    return float(level_box(polygon)[1].min())


def draw_polygons(canvas: Pixels, polygons: np.ndarray | list[Polygon], colour: tuple[int, int, int]) -> None:
    for polygon in polygons:
        # Bold enough for the picture, but not so bold as to hide small print.
        thickness = max(round(min(max(max(canvas.shape) / 500, 2), _height(polygon) / 16)), 1)
        points = [np.rint((polygon - 0.5) * 16).astype(np.int32)]
        cv2.polylines(canvas, points, True, (0, 0, 0), thickness + 1, cv2.LINE_AA, 4)  # shows on any ground
        cv2.polylines(canvas, points, True, colour, thickness, cv2.LINE_AA, 4)


@dataclass(frozen=True, eq=False)
class Detections:
    polygons: Float[np.ndarray, "instances 14 2"]  # top edge, then bottom edge, in the upright image
    scores: Float[np.ndarray, "instances"]
    image: Pixels = field(repr=False)
    texts: list[str] | None = None  # from a Reader only
    text_scores: Float[np.ndarray, "instances"] | None = None  # the chance that each reading is right
    source: Source = field(default_factory=Source)

    @property
    def page(self) -> int | None:
        """From 1, in a file of several pages."""
        return self.source.page

    def __len__(self) -> int:
        return len(self.polygons)

    def to_dict(self) -> dict[str, Any]:
        instances = [
            {"polygon": polygon.astype(float).round(2).tolist(), "score": round(float(score), 4)}
            for polygon, score in zip(self.polygons, self.scores)
        ]
        for instance, text in zip(instances, self.texts or []):
            instance["text"] = text
        for instance, score in zip(instances, () if self.text_scores is None else self.text_scores):
            instance["text_score"] = round(float(score), 4)
        about = {"page": self.page} if self.page else {}
        about |= {"orientation": self.source.orientation} if self.source.orientation != 1 else {}
        return {**about, "width": self.image.shape[1], "height": self.image.shape[0], "instances": instances}

    def to_rows(self) -> list[dict[str, Any]]:
        """A flat record for each instance, as `pandas.DataFrame` takes them."""
        about = {"image": self.source.path and str(self.source.path), "page": self.page}
        return [
            about | instance | dict(zip(("left", "top", "right", "bottom"), bounds.round(2).tolist()))
            for instance, bounds in zip(
                self.to_dict()["instances"], np.c_[self.polygons.min(1), self.polygons.max(1)].astype(float)
            )
        ]

    def _repr_png_(self) -> bytes:
        """A notebook shows the overlay."""
        (overlay := self.draw()).thumbnail((NOTEBOOK_SIDE, NOTEBOOK_SIDE))
        overlay.save(content := io.BytesIO(), "png")
        return content.getvalue()

    def to_icdar(self) -> str:
        """A submission file: each instance's smallest rectangle, clockwise, in whole pixels."""
        return "".join(",".join(str(round(v)) for v in rectangle(p).ravel()) + "\r\n" for p in self.polygons)

    def draw(self) -> Image.Image:
        canvas = self.image.copy()
        draw_polygons(canvas, self.polygons, GREEN)
        for polygon, text in zip(self.polygons, self.texts or []):
            if not text:
                continue
            scale = max(min(max(canvas.shape) / 1400, _height(polygon) / 70), 0.4)
            x, y = np.maximum(polygon[0] - (0, 4), (0, 25 * scale)).astype(int).tolist()
            (width, height), below = cv2.getTextSize(text, cv2.FONT_HERSHEY_SIMPLEX, scale, 1)
            cv2.rectangle(canvas, (x, y - height), (x + width, y + below // 2), (0, 0, 0), cv2.FILLED)
            cv2.putText(canvas, text, (x, y), cv2.FONT_HERSHEY_SIMPLEX, scale, GREEN, 1, cv2.LINE_AA)
        return Image.fromarray(canvas)

    def crops(self, height: int | None = None) -> list[Pixels]:
        """Each instance, straightened."""
        return [straighten(self.image, polygon, height) for polygon in self.polygons]
