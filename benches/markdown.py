"""Prints tables as Markdown."""

from benches.table import number

LEGEND = "A cell is the median, then the lowest and highest in brackets. A ratio above 1 is a gain."


def render(table) -> str:
    columns = [column for column in table.columns if any(column.key in row.samples for row in table.rows)]
    compared = [column for column in columns if column.better and any(table.ratios(row, column) for row in table.rows)]
    headings = ["Case", "Side"]
    for column in columns:
        headings += [column.heading, f"Times {column.better}"] if column in compared else [column.heading]
    lines = [headings, ["---"] * len(headings)]
    for row in table.rows:
        cells = [row.group, row.side]
        for column in columns:
            cells.append(_figure(row, column))
            if column in compared:
                cells.append(_ratios(table, row, column))
        lines.append(cells)
    return f"### {table.title}\n\n{table.note}\n\n" + "".join(f"| {' | '.join(line)} |\n" for line in lines)


def _figure(row, column) -> str:
    values = row.samples.get(column.key)
    if not values:
        return ""
    spread = f" ({number(min(values))} to {number(max(values))})" if min(values) != max(values) else ""
    return number(row.median(column.key)) + spread


def _ratios(table, row, column) -> str:
    return ", ".join(
        f"**{ratio:.2f}** than {other.side if other.group == row.group else other.group}"
        for other, ratio in table.ratios(row, column)
    )
