"""Render examples/sign.png: text on an arc past a half circle, on a smaller arc, level, and on its side."""

from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from lomt_jax.data.synthetic import Arc, draw_text

CREAM, GREEN, RED = (245, 236, 210), (24, 70, 58), (170, 48, 38)

canvas = np.full((480, 720, 3), (206, 190, 164), np.uint8)
cv2.circle(canvas, (250, 240), 222, GREEN, cv2.FILLED, cv2.LINE_AA)
cv2.circle(canvas, (250, 240), 125, CREAM, cv2.FILLED, cv2.LINE_AA)
draw_text(canvas, "RIVERSIDE BAKERY", Arc((250, 68), 52, curvature=1 / 172), CREAM)
draw_text(canvas, "SINCE 1987", Arc((250, 415), 38, curvature=-1 / 175), CREAM)
draw_text(canvas, "Fresh", Arc((250, 212), 50), RED)
draw_text(canvas, "Bread", Arc((250, 274), 50), RED)
draw_text(canvas, "OPEN DAILY", Arc((540, 240), 48, angle=np.pi / 2), GREEN)
draw_text(canvas, "Welcome", Arc((650, 240), 52, angle=-np.pi / 2, curvature=-1 / 420), RED)
Image.fromarray(canvas).save(Path(__file__).with_name("sign.png"), optimize=True)
