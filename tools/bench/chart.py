"""The medians as bars, in SVG. Each row has a scale of its own, from zero."""

from __future__ import annotations

from html import escape

from job import Figures

COLOURS = ["#1f6feb", "#6e7781", "#8c959f", "#afb8c1", "#d0d7de"]
WIDTH, BAR_START, BAR_LENGTH, LINE = 640, 130, 440, 18


def svg(titles: dict[str, str], medians: dict[str, Figures]) -> str:
    parts, top = [], 0
    for row, title in titles.items():
        top += LINE + 12
        parts.append(f'<text x="12" y="{top}" font-weight="bold">{escape(title)}</text>')
        longest = max(figures[row] for figures in medians.values())
        for colour, (name, figures) in zip(COLOURS, medians.items()):
            top += LINE
            length = round(BAR_LENGTH * figures[row] / longest)
            parts += [
                f'<text x="12" y="{top}">{escape(name)}</text>',
                f'<rect x="{BAR_START}" y="{top - 12}" width="{length}" height="14" fill="{colour}"/>',
                f'<text x="{BAR_START + length + 6}" y="{top}">{figures[row]:.3g}</text>',
            ]
    size = f'width="{WIDTH}" height="{top + LINE}"'
    opening = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="13">'
    return "\n".join([opening, f'<rect {size} fill="white"/>', *parts, "</svg>\n"])
