"""Draws CPU per job as an SVG bar chart."""

from html import escape

from benches.errors import BenchError
from benches.table import number

KEY = "cpu_per_job"
WIDTH, BARS_LEFT, BARS_WIDTH = 800, 300, 300
TOP, LINE, GAP = 62, 22, 12
WITH_MYELIN, WITHOUT = "#0f766e", "#9ca3af"


def draw(tables, caption: str) -> str:
    # A table of Myelin alone, as that for very many hosts, has nothing to show here.
    bars = [
        (table, column, row)
        for table in tables
        for column in table.columns
        if column.key == KEY and any("myelin" not in row.side for row in table.rows)
        for row in table.rows
    ]
    if not bars:
        raise BenchError("There is nothing to draw: run the `cpu` benchmark, with a side that has no Myelin.")
    shapes = [_text(16, 24, "Controller CPU per job, ms (less is better)", 'font-size="16" font-weight="bold"')]
    shapes.append(_text(16, 42, caption, 'font-size="11"'))
    longest = max(max(row.samples[KEY]) for *_, row in bars)
    y, group = TOP - GAP, None
    for table, column, row in bars:
        if row.group != group:
            y, group = y + GAP, row.group
            shapes.append(_text(16, y + 13, group, 'font-weight="bold"'))
        gains = [ratio for other, ratio in table.ratios(row, column) if "myelin" not in other.side]
        shapes += _bar(row, y, BARS_WIDTH / longest, f", {min(gains):.1f} times less" if gains else "")
        y += LINE
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{y + GAP}" role="img" '
        'font-family="sans-serif" font-size="13" fill="#111827">\n<title>Controller CPU per job</title>\n'
        '<rect width="100%" height="100%" fill="white"/>\n' + "\n".join(shapes) + "\n</svg>\n"
    )


def _bar(row, y, scale, gain):
    values = row.samples[KEY]
    low, middle, high = (max(value, 0) * scale for value in (min(values), row.median(KEY), max(values)))
    colour = WITH_MYELIN if "myelin" in row.side else WITHOUT
    return [
        _text(BARS_LEFT - 8, y + 13, row.side, 'text-anchor="end"'),
        f'<rect x="{BARS_LEFT}" y="{y}" width="{middle:.1f}" height="17" fill="{colour}"/>',
        f'<path d="M{BARS_LEFT + low:.1f} {y + 8.5}H{BARS_LEFT + high:.1f}" stroke="#111827"/>',
        _text(BARS_LEFT + high + 6, y + 13, number(row.median(KEY)) + gain),
    ]


def _text(x, y, words, attributes=""):
    return f'<text x="{x:.0f}" y="{y}" {attributes}>{escape(words)}</text>'
