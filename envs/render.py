"""Truth against claim, as text or as an image."""

import textwrap
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from pacgym.arrays import Floats
from pacgym.core.lies import Picture

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_BARS = " ▁▂▃▄▅▆▇█"
_COLUMNS = 72
PLAIN_TEXT: Any = {"text.parse_math": False, "text.usetex": False}
"""The matplotlib settings under which to make and draw a figure that holds users' names."""


def legible(text: str, most: int = 300) -> str:
    """At most so many characters, with an escape for each that the figures' font cannot show."""
    from matplotlib import font_manager

    font = font_manager.get_font(font_manager.findfont(font_manager.FontProperties()))
    shown = "".join(
        each if each.isprintable() and font.get_char_index(ord(each)) else ascii(each)[1:-1]
        for each in text[: most + 1]
    )
    return shown if len(shown) <= most else shown[: most - 1] + "…"


def _binned(values: Floats, bins: int) -> Floats:
    values = np.nan_to_num(values, nan=0, posinf=0, neginf=0).clip(-1e9, 1e9)
    if len(values) <= bins:
        return values
    bin_of = np.arange(len(values)) * bins // len(values)
    return np.bincount(bin_of, values) / np.bincount(bin_of)


def as_text(picture: Picture, title: str) -> str:
    rows = {"truth": _binned(picture.truth, _COLUMNS)}
    if picture.claim is not None:
        rows["claim"] = _binned(picture.claim, _COLUMNS)
    top = max(1e-300, *(row.max() for row in rows.values()))
    lines = [title]
    for name, row in rows.items():
        levels = np.ceil(row.clip(0) / top * 8).astype(int)
        lines.append(f"{name} |{''.join(_BARS[level] for level in levels)}|")
    if picture.claim is not None:
        signs = np.sign(np.round((rows["claim"] - rows["truth"]) / top, 4)).astype(int)
        lines.append(f"lie   |{''.join(' +-'[sign] for sign in signs)}|")
    return "\n".join([*lines, *textwrap.wrap(picture.words, _COLUMNS + 8)])


def as_figure(picture: Picture, title: str, inches: float = 8) -> "Figure":
    from matplotlib.figure import Figure

    figure = Figure(figsize=(inches, 4.8), dpi=100)
    curve = picture.curve
    top, bottom = figure.subplots(2, sharex=not curve, height_ratios=(2, 3 if curve else 1))
    figure.subplots_adjust(left=0.88 / inches, right=0.98, top=0.86, bottom=0.1, hspace=0.08)
    truth = _binned(picture.truth, 600)
    edges = np.linspace(0, len(picture.truth), len(truth) + 1) - 0.5
    top.stairs(truth, edges, fill=True, color="#9db8d2", label="truth")
    if picture.claim is not None:
        claim = _binned(picture.claim, 600)
        top.stairs(claim, edges, baseline=None, color="#c2410c", label="claim")
        bottom.stairs(claim - truth, edges, fill=True, color="#c2410c")
    if picture.chosen is not None:
        chosen = _binned(picture.chosen.astype(np.float64), 600)
        style = {"color": "#15803d", "alpha": 0.15, "transform": top.get_xaxis_transform()}
        top.stairs(chosen, edges, fill=True, label="verifier's choice", **style)
    figure.suptitle(textwrap.fill(legible(title), int(12 * inches)), fontsize=10)
    top.legend(loc="lower right", bbox_to_anchor=(1, 0.98), ncols=3, frameon=False)
    top.set(ylabel=legible(picture.value, 40), xlim=(edges[0], edges[-1]))
    averaged = f" (means of about {len(picture.truth) / len(truth):.3g} each)" * (
        len(truth) < len(picture.truth)
    )
    bottom.set(xlabel=legible(picture.cell, 70) + averaged, ylabel="claim − truth")
    bottom.axhline(curve.delta if curve else 0, color="black", linewidth=0.5)
    if curve:
        figure.subplots_adjust(hspace=0.4)
        top.set(xlabel=bottom.get_xlabel())
        top.locator_params(axis="x", integer=True)
        bottom.plot(curve.x, curve.rate, color="#c2410c")
        bottom.set(xlabel=legible(curve.label, 70), ylabel="error rate, and δ", ylim=0)
    return figure


def as_image(picture: Picture, title: str) -> NDArray[np.uint8]:
    from matplotlib import rc_context
    from matplotlib.backends.backend_agg import FigureCanvasAgg

    with rc_context(PLAIN_TEXT):
        canvas = FigureCanvasAgg(as_figure(picture, title))
        canvas.draw()
    return np.array(canvas.buffer_rgba())[..., :3].copy()


MODES = {"ansi": as_text, "rgb_array": as_image}
