"""Draws the README's table of ratios as SVG: python3 benches/plot_headlines.py > docs/performance/headlines.svg"""

import math
import re
from collections.abc import Iterator
from pathlib import Path

WIDTH, LEFT, TOP, ROW, PIXELS_AN_OCTAVE, OCTAVES = 840, 420, 34, 22, 64, 6
COLORS = {"GPU": "#0b62c4", "CPU": "#c2570c"}


def read_ratios() -> list[tuple[str, str, str, str]]:
    """Gives each row's job, back end, baseline and ratio."""
    readme = (Path(__file__).parent.parent / "README.md").read_text()
    return re.findall(r"^\| ([^|]+) \| (GPU|CPU) \| ([^|]+) \| ([\d.]+)x \|$", readme, re.MULTILINE)


def draw(rows: list[tuple[str, str, str, str]]) -> Iterator[str]:
    height = TOP + ROW * len(rows)
    yield f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {height}" font-family="sans-serif" font-size="12">'
    yield f'<rect width="{WIDTH}" height="{height}" fill="white"/>'
    for octave in range(OCTAVES + 1):
        x = LEFT + PIXELS_AN_OCTAVE * octave
        yield f'<path d="M{x} {TOP - 8}V{height}" stroke="#ddd"/>'
        yield f'<text x="{x}" y="{TOP - 14}" text-anchor="middle" fill="#333">{2**octave}x</text>'
    for place, (job, back_end, baseline, ratio) in enumerate(rows):
        y, length, color = TOP + ROW * place, PIXELS_AN_OCTAVE * math.log2(float(ratio)), COLORS[back_end]
        yield f'<text x="{LEFT - 8}" y="{y + 11}" text-anchor="end" fill="{color}">{job}, {back_end}, beside {baseline}</text>'
        yield f'<rect x="{LEFT}" y="{y}" width="{length:.0f}" height="14" fill="{color}"/>'
        yield f'<text x="{LEFT + length + 5:.0f}" y="{y + 11}" fill="#333">{ratio}x</text>'
    yield "</svg>"


if __name__ == "__main__":
    print(*draw(read_ratios()), sep="\n")
