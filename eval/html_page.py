"""Self-contained HTML. Every function escapes the text that it is given."""

import base64
import io
from collections.abc import Iterable, Sequence
from html import escape
from typing import Any

from PIL import Image

STYLE = """
body { font: 15px/1.45 system-ui, sans-serif; color: #222;
  max-width: 1150px; margin: 2em auto; padding: 0 1em }
table { border-collapse: collapse; margin: 1em 0; font-variant-numeric: tabular-nums;
  display: block; overflow-x: auto }
th, td { padding: .25em .7em; text-align: right; border-bottom: 1px solid #ddd; white-space: nowrap }
th:first-child, td:first-child { text-align: left }
.warning { background: #fff3cd; padding: .6em 1em } summary { cursor: pointer; margin: .3em 0 }
figure { display: inline-block; margin: .4em; vertical-align: top } img { max-width: 100% }
figcaption { color: #555; font-size: 13px } pre { background: #f5f5f5; padding: 1em; overflow-x: auto }
"""


def element(tag: str, text: object, kind: str = "") -> str:
    return f"<{tag}{f' class={kind}' if kind else ''}>{escape(str(text))}</{tag}>"


def folded(title: str, body: Iterable[str]) -> str:
    return "\n".join(["<details>", element("summary", title), *body, "</details>"])


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [
        [element("th", cell) for cell in header],
        *([element("td", cell) for cell in row] for row in rows),
    ]
    return "<table>" + "".join(f"<tr>{''.join(line)}</tr>" for line in lines) + "</table>"


def embedded(content: bytes, kind: str, caption: str) -> str:
    source = f"data:image/{kind};base64,{base64.b64encode(content).decode()}"
    return f'<figure><img src="{source}" alt="{escape(caption)}">{element("figcaption", caption)}</figure>'


def figure(image: Image.Image, caption: str, kind: str = "jpeg", **options: Any) -> str:
    image.save(content := io.BytesIO(), kind, **options)
    return embedded(content.getvalue(), kind, caption)


def page(title: str, body: Iterable[str]) -> str:
    head = ['<!doctype html><html lang="en"><meta charset="utf-8">', element("title", title)]
    return "\n".join([*head, f"<style>{STYLE}</style>", element("h1", title), *body, "</html>"])
