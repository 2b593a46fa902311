# SPDX-License-Identifier: Apache-2.0
"""Draw throughput against threads as an SVG, one panel for each workload.

The picture has its own background and follows the reader's colour scheme, so it is legible on a
page of either kind. Every axis is linear in rate and starts at zero.
"""

import math
from collections.abc import Iterator, Sequence
from html import escape

from measure import OFFRAMP, PEERS, Results

COLUMNS = 4
PANEL_WIDTH, PANEL_HEIGHT = 215, 175
LEFT, RIGHT, TOP, BOTTOM = 50, 14, 32, 30
HEADER, FOOTER, MARGIN = 62, 26, 12
SERIES = {PEERS[0]: "old", PEERS[1]: "new", OFFRAMP: "ours"}
STYLE = """
text { font: 12px system-ui, sans-serif; fill: #59636e }
.title { font-weight: 600; font-size: 14px; fill: #1f2328 }
.page { fill: #fff; stroke: #d1d9e0 } .crowded { fill: #f0f2f5 } .grid { stroke: #d1d9e0 }
polyline { fill: none; stroke: currentColor; stroke-width: 2; stroke-linejoin: round }
circle, .ours text { fill: currentColor } .ours text { font-weight: 600 }
.ours { color: #0969da } .new { color: #bc4c00 } .old { color: #59636e; stroke-dasharray: 4 3 }
@media (prefers-color-scheme: dark) {
text { fill: #9198a1 } .title { fill: #f0f6fc }
.page { fill: #0d1117; stroke: #3d444d } .crowded { fill: #181e27 } .grid { stroke: #3d444d }
.ours { color: #58a6ff } .new { color: #f0883e } .old { color: #b7bdc8 }
}
"""


def text(x: float, y: float, words: str, anchor: str = "start", style: str = "") -> str:
    named = f' class="{style}"' if style else ""
    return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}"{named}>{escape(words)}</text>'


def line(side: str, points: Sequence[tuple[float, float]]) -> str:
    path = " ".join(f"{x:.1f},{y:.1f}" for x, y in points)
    dots = "".join(f'<circle cx="{x:.1f}" cy="{y:.1f}" r="2.5"/>' for x, y in points)
    return f'<g class="{SERIES[side]}"><polyline points="{path}"/>{dots}</g>'


def ticks(highest: float) -> list[float]:
    """Round values from zero to at least `highest`, five at the most."""
    decade = 10.0 ** math.floor(math.log10(highest / 4))
    step = next(decade * m for m in (1, 2, 5, 10) if decade * m * 4 >= highest)
    return [step * i for i in range(math.ceil(highest / step) + 1)]


def tick_label(value: float) -> str:
    unit, suffix = next(pair for pair in ((1e6, "M"), (1e3, "k"), (0, "")) if value >= pair[0])
    return f"{value / (unit or 1):g}{suffix}"


def panel(results: Results, name: str, cores: int) -> Iterator[str]:
    counts = results.arguments(name)
    rates = {side: [results.rate(side, name, count) for count in counts] for side in SERIES}
    marks = ticks(max(rate for series in rates.values() for rate in series))
    right, floor = PANEL_WIDTH - RIGHT, PANEL_HEIGHT - BOTTOM
    stride = (right - LEFT) / len(counts)
    xs = [LEFT + stride * (i + 0.5) for i in range(len(counts))]

    def y(rate: float) -> float:
        return floor - (floor - TOP) * rate / marks[-1]

    if crowded := stride * sum(count > cores for count in counts):
        yield (
            f'<rect class="crowded" x="{right - crowded:.1f}" y="{TOP}" '
            f'width="{crowded:.1f}" height="{floor - TOP}"/>'
        )
    for mark in marks:
        yield f'<path class="grid" d="M{LEFT} {y(mark):.1f}H{right}"/>'
        yield text(LEFT - 6, y(mark) + 4, tick_label(mark), "end")
    yield from (text(x, floor + 17, str(count), "middle") for x, count in zip(xs, counts))
    yield from (line(side, list(zip(xs, map(y, rates[side])))) for side in SERIES)
    yield text(LEFT, TOP - 11, name, style="title")
    ratios = [results.ratio(name, count) for count in counts]
    ends = (f"{r:.0f}" if r >= 9.95 else f"{r:.1f}" for r in (min(ratios), max(ratios)))
    span = "\N{EN DASH}".join(dict.fromkeys(ends)) + "\N{MULTIPLICATION SIGN}"
    yield f'<g class="ours">{text(right, TOP - 11, span, "end")}</g>'


def draw(results: Results, names: Sequence[str], cores: int, machine: str) -> str:
    width = COLUMNS * PANEL_WIDTH + 2 * MARGIN
    height = HEADER + math.ceil(len(names) / COLUMNS) * PANEL_HEIGHT + FOOTER
    title = "Steps per second against host threads"
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
        f'viewBox="0 0 {width} {height}" role="img">',
        f"<title>{title}</title><style>{STYLE}</style>",
        f'<rect class="page" x=".5" y=".5" width="{width - 1}" height="{height - 1}" rx="6"/>',
        text(2 * MARGIN, 28, title, style="title"),
        text(2 * MARGIN, 47, "Beside each name: Offramp's ratio to the faster LLVM"),
        text(
            2 * MARGIN, height - 12, f"{machine}; x86_64 device. Shaded: more threads than cores."
        ),
    ]
    for i, side in enumerate(reversed(SERIES)):
        x = width - 340 + 110 * i
        parts += [line(side, [(x, 24), (x + 28, 24)]), text(x + 36, 28, side)]
    for i, name in enumerate(names):
        x, y = MARGIN + i % COLUMNS * PANEL_WIDTH, HEADER + i // COLUMNS * PANEL_HEIGHT
        parts += [f'<g transform="translate({x} {y})">', *panel(results, name, cores), "</g>"]
    return "\n".join([*parts, "</svg>", ""])
