"""Figures as a table, as a chart, and in docs/performance.md."""

import math
import os
import platform
import re
import subprocess
from html import escape
from pathlib import Path

from figures import LARGE, SMALL, Figure, Samples, median, p99
from harness import ROOT

PAGE = ROOT / "docs/performance.md"
CHART = ROOT / "docs/performance.svg"
BEGIN, END = "<!-- tests/bench/run --publish writes from here -->", "<!-- to here -->"
HEADINGS = ["Work", "Mayfly", "p99 (n)", "Baseline", "Its median", "p99 (n)", "Ratio", "Target"]


def number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def spread(samples: Samples, unit: str) -> list[str]:
    if not samples:
        return ["", ""]
    tail = f"{number(p99(samples))} ({len(samples)})" if len(samples) > 1 else ""
    return [f"{number(median(samples))} {unit}", tail]


def ratio(figure: Figure) -> str:
    if not figure.theirs:
        return ""
    if figure.is_speedup and figure.ratio < 1:
        return f"{number(1 / figure.ratio)}× slower"
    return f"{number(figure.ratio)}×" + " faster" * figure.is_speedup


def verdict(figure: Figure) -> str:
    if not figure.target or figure.met is None:
        return ""
    wording = {"limit": "≤ {:g}", "within": "≤ {:g}×"}.get(figure.target.kind, "≥ {:g}×")
    return wording.format(figure.target.bound) + (", met" if figure.met else ", **missed**")


def cells(figure: Figure) -> list[str]:
    ours, theirs = spread(figure.ours, figure.unit), spread(figure.theirs, figure.unit)
    return [figure.work, *ours, figure.baseline, *theirs, ratio(figure), verdict(figure)]


def line(figure: Figure) -> str:
    """For a terminal."""
    size = "{}×{}".format(*figure.size)
    widths = 9, 42, 14, 12, 21, 14, 12, 13, 0
    return " ".join(map(str.ljust, [size, *cells(figure)], widths)).replace("*", "").rstrip()


def table(figures: list[Figure], columns: int) -> str:
    rows = [HEADINGS, ["---"] * columns, *map(cells, figures)]
    works = [row[0] for row in rows]
    for row, above in zip(rows[1:], works):
        row[0] = "" if row[0] == above else row[0]
    return "\n".join("| " + " | ".join(row[:columns]) + " |" for row in rows)


def score(figures: list[Figure]) -> str:
    judged = [figure.met for figure in figures if figure.met is not None]
    return f"{sum(judged)} of {len(judged)} targets are met."


def chart(figures: list[Figure]) -> str:
    """Each timed work with a target, beside its first baseline, on a scale of 0.1 ms to 10 s."""
    shown: dict[str, Figure] = {}
    for figure in figures:
        if figure.met is not None and figure.unit == "ms" and figure.theirs:
            shown.setdefault(figure.work.replace("`", ""), figure)
    left, decade, top, pitch = 290, 100, 58, 36
    bottom = top + pitch * len(shown)

    def text(x: float, y: float, words: str, style: str = "") -> str:
        return f'<text x="{x:.0f}" y="{y:.0f}" {style}>{escape(words)}</text>'

    def bar(y: int, samples: Samples, colour: str, words: str) -> str:
        width = max(decade * (math.log10(median(samples)) + 1), 1)
        shape = f'<rect x="{left}" y="{y}" width="{width:.0f}" height="13" fill="{colour}"/>'
        label = f"{number(median(samples))} ms, {words}"
        return shape + text(left + width + 6, y + 11, label, f'fill="{colour}" font-size="12"')

    title = "Median time at 1280 × 800. Shorter is better; the scale is logarithmic"
    parts = ['<rect width="100%" height="100%" fill="#fff"/>', text(12, 22, title)]
    for power, name in enumerate(["0.1 ms", "1 ms", "10 ms", "100 ms", "1 s", "10 s"]):
        x = left + power * decade
        parts.append(f'<path d="M{x} {top - 6}V{bottom}" stroke="#e4e4e4"/>')
        parts.append(text(x, top - 12, name, 'text-anchor="middle" fill="#666" font-size="11"'))
    for row, (work, figure) in enumerate(shown.items()):
        y = top + row * pitch
        words = "Mayfly: " + ratio(figure) + ("" if figure.met else " (target missed)")
        parts.append(text(left - 10, y + 18, work, 'text-anchor="end"'))
        parts.append(bar(y, figure.ours, "#0b63c4", words))
        parts.append(bar(y + 14, figure.theirs, "#707780", figure.baseline))
    head = f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 1100 {bottom + 10}"'
    head += ' font-family="sans-serif" font-size="13" fill="#1c1f23">'
    return "\n".join([head, *parts, "</svg>\n"])


def machine() -> str:
    model = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    gib = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    browser = subprocess.check_output(["/usr/lib/chromium/chromium", "--version"], text=True)
    return (
        f"{os.cpu_count()} cores of {model[0] if model else platform.machine()}, {gib:.0f} GiB, "
        f"Linux {'.'.join(platform.release().split('.')[:2])}, {browser.split('.')[0]}"
    )


def publish(figures: list[Figure], conditions: str) -> None:
    small, large = ([each for each in figures if each.size == size] for size in (SMALL, LARGE))
    sections = [
        BEGIN,
        conditions,
        score(figures),
        f"![Mayfly's times beside those of its baselines]({CHART.name})",
        "## At 1280 × 800",
        table(small, len(HEADINGS)),
        "## At 1920 × 1080",
        table(large, len(HEADINGS) - 1),
        END,
    ]
    before, _, rest = PAGE.read_text().partition(BEGIN)
    assert END in rest, f"{PAGE} has lost its markers"
    CHART.write_text(chart(figures))
    PAGE.write_text(before + "\n\n".join(sections) + rest.partition(END)[2])
