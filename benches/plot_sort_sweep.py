"""Draws the sweep over key bits as SVG: build/benches/sort_gpu_radix bits | python3 benches/plot_sort_sweep.py"""

import sys
from collections import defaultdict

PANEL, PLOT_WIDTH, PLOT_HEIGHT, LEFT, TOP = 220, 170, 170, 40, 50
COLORS = {"Cellfold": "#0b62c4", "CUB": "#c2570c"}
GRID_US = 50


def read_sweeps(lines):
    """Gives {keys: {sort: [(bits, microseconds)]}}."""
    sweeps = defaultdict(lambda: defaultdict(list))
    for words in map(str.split, lines):
        if words[:1] == ["bits"]:
            _, bits, _, keys, _, ours, _, theirs = words
            for sort, time in zip(COLORS, (ours, theirs)):
                sweeps[int(keys)][sort].append((int(bits), float(time)))
    return sweeps


def text(x, y, words, anchor="middle", color="#333"):
    return f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}" fill="{color}">{words}</text>'


def panel(left, keys, curves, top_us):
    def x(bits):
        return left + PLOT_WIDTH * bits / 64

    def y(time):
        return TOP + PLOT_HEIGHT * (1 - time / top_us)

    yield text(x(32), TOP - 10, f"{keys:,} keys")
    for time in range(0, top_us + 1, GRID_US):
        yield f'<path d="M{left} {y(time):.0f}h{PLOT_WIDTH}" stroke="#ddd"/>' + text(left - 5, y(time) + 4, time, "end")
    yield "".join(text(x(bits), y(0) + 16, bits) for bits in range(0, 65, 16))
    for sort, curve in curves.items():
        points = " ".join(f"{x(bits):.0f},{y(time):.1f}" for bits, time in curve)
        yield f'<polyline points="{points}" fill="none" stroke="{COLORS[sort]}" stroke-width="2"/>'
        yield text(x(64), y(curve[-1][1]) - 6, sort, "end", COLORS[sort])


def main():
    sweeps = read_sweeps(sys.stdin)
    if not sweeps:
        sys.exit("no line begins with 'bits'; pipe in the output of build/benches/sort_gpu_radix bits")
    slowest = max(time for curves in sweeps.values() for curve in curves.values() for _, time in curve)
    top_us = (int(slowest) // GRID_US + 1) * GRID_US
    width, height = PANEL * len(sweeps), TOP + PLOT_HEIGHT + 26
    print(
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" font-family="sans-serif" font-size="12">'
    )
    print(f'<rect width="{width}" height="{height}" fill="white"/>')
    print(text(width / 2, 16, "Microseconds by key bits, with u32 values"))
    for place, (keys, curves) in enumerate(sweeps.items()):
        print(*panel(LEFT + PANEL * place, keys, curves, top_us), sep="\n")
    print("</svg>")


if __name__ == "__main__":
    main()
