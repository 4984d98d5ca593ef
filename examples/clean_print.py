"""How many printed numbers, prices, addresses and accented words are read exactly from a whole image.

python examples/clean_print.py FOLDER_OF_FONTS [SEED]
"""

import sys
from collections import Counter
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from lomt_jax import Reader
from lomt_jax.data.lettering import bundled_fonts, characters_of, find_fonts, pick

PAGES, ROWS, CORNER = 80, 6, (30, 25)
NAMES = [
    "anna",
    "mail",
    "shop",
    "info",
    "garden",
    "north",
    "river",
    "market",
    "office",
    "blue",
    "team",
    "studio",
]
ACCENTED = [
    "Grüße",
    "Straße",
    "café",
    "crème",
    "mañana",
    "Łódź",
    "München",
    "élève",
    "garçon",
    "São",
    "smörgås",
    "naïve",
    "Zürich",
    "über",
    "piñata",
    "Kraków",
    "français",
    "château",
    "año",
    "Köln",
    "fête",
    "déjà",
    "Málaga",
    "København",
    "schön",
    "hôtel",
    "città",
    "Müller",
    "español",
]


def token(rng, kind):
    amount = rng.integers(10 ** rng.integers(1, 8)) / 100
    if kind == "numbers":
        return pick(rng, ("{:.2f}", "-{:.2f}", "{:,.0f}", "{:.0f}", "{:.1f}%", "+{:.0f}", "-{:.0f}")).format(
            amount
        )
    if kind == "prices":
        return f"{pick(rng, '$$€£¥')}{amount:,.2f}"
    if kind == "addresses":
        form = pick(rng, ("{}@{}.com", "www.{}{}.org", "https://{}.net/{}", "{}_{}.txt"))
        return form.format(pick(rng, NAMES), pick(rng, NAMES))
    return pick(rng, ACCENTED)


fonts = [font for font in find_fonts([Path(sys.argv[1])]) if font not in bundled_fonts()]
rng, reader = np.random.default_rng(int(sys.argv[2]) if sys.argv[2:] else 0), Reader.load()
right, printed = Counter(), Counter()
for kind in ("numbers", "prices", "addresses", "accented words") * (PAGES // 4):
    tokens, size = [token(rng, kind) for _ in range(ROWS)], int(rng.integers(18, 44))
    font = pick(rng, [font for font in fonts if characters_of(font) >= set("".join(tokens))])
    setting = {"text": "\n".join(tokens), "font": ImageFont.truetype(font, size), "spacing": 0.8 * size}
    *_, right_edge, bottom = ImageDraw.Draw(Image.new("L", (1, 1))).textbbox(CORNER, **setting)
    page = Image.new("RGB", (max(704, int(right_edge) + 5), max(512, int(bottom) + 5)), "white")
    ImageDraw.Draw(page).text(CORNER, fill="black", **setting)
    read = reader(page).texts
    missed = Counter(tokens) - Counter(read)
    if missed:
        print(font.name, size, list(missed), "→", list(Counter(read) - Counter(tokens)), file=sys.stderr)
    printed[kind] += ROWS
    right[kind] += ROWS - missed.total()
for kind in printed:
    print(f"{kind}: {right[kind] / printed[kind]:.1%}")
print(f"all {printed.total()}: {right.total() / printed.total():.1%}")
