"""Rewrites the generated part of docs/scaling.md, and its charts, from the CSV of ./run scaling."""

import csv
import math
import sys
from collections import defaultdict
from pathlib import Path

from charts import (
    GRID_COLOUR,
    LIBFJ_COLOUR,
    LOSS_COLOUR,
    REFERENCE_COLOUR,
    WIDTH,
    Canvas,
    make_log_scale,
)

MARKER = "<!-- ./run scaling --render writes the rest of this page. -->\n"
COLOURS = {"uniform": LIBFJ_COLOUR, "skewed": LOSS_COLOUR}
COLUMN_COUNT, PANEL_HEIGHT, HEADER_HEIGHT = 6, 150, 60
PANEL_WIDTH = (WIDTH - 10) // COLUMN_COUNT
AXIS_TICKS = (1, 4, 16, 64, 256)

# A case's rows, by distribution and then by thread count.
Curves = dict[str, dict[int, dict[str, str]]]


def read_predictions(path: Path) -> dict[int, dict[str, Curves]]:
    """Returns the curves by element count and then by call."""
    predictions: dict[int, dict[str, Curves]] = defaultdict(lambda: defaultdict(dict))
    with path.open(newline="") as file:
        for row in csv.DictReader(file):
            call, distribution = row["case"].split("/")
            curves = predictions[int(row["element_count"])][call]
            curves.setdefault(distribution, {})[int(row["thread_count"])] = row
    return predictions


def format_count(count: int) -> str:
    return f"{count:.0e}".replace("e+0", "e")


def draw_panel(canvas: Canvas, left: float, top: float, call: str, curves: Curves) -> None:
    low, high = AXIS_TICKS[0], AXIS_TICKS[-1]
    get_x = make_log_scale(low, high, left + 30, left + PANEL_WIDTH - 10)
    get_y = make_log_scale(low, high, top + PANEL_HEIGHT - 28, top + 20)
    canvas.draw_text(get_x(low), top + 12, call)
    for tick in AXIS_TICKS:
        canvas.draw_line([(get_x(tick), get_y(low)), (get_x(tick), get_y(high))], GRID_COLOUR)
        canvas.draw_line([(get_x(low), get_y(tick)), (get_x(high), get_y(tick))], GRID_COLOUR)
        canvas.draw_text(get_x(tick), get_y(low) + 12, str(tick), "middle", size=9)
        canvas.draw_text(get_x(low) - 4, get_y(tick) + 3, str(tick), "end", size=9)
    canvas.draw_line([(get_x(low), get_y(low)), (get_x(high), get_y(high))], REFERENCE_COLOUR)
    for distribution, rows in curves.items():
        points = [(1, 1.0)] + [(count, float(row["speedup"])) for count, row in rows.items()]
        canvas.draw_line(
            [(get_x(count), get_y(max(speedup, low))) for count, speedup in points],
            COLOURS[distribution],
            2,
        )


def draw_chart(element_count: int, calls: dict[str, Curves]) -> str:
    canvas = Canvas(
        f"Predicted speed-up by thread count, for {format_count(element_count)} elements. "
        "A prediction that leaves out memory bandwidth.",
        HEADER_HEIGHT + PANEL_HEIGHT * math.ceil(len(calls) / COLUMN_COUNT),
    )
    legend = {f"{name} data": colour for name, colour in COLOURS.items()}
    for index, (label, colour) in enumerate({**legend, "linear": REFERENCE_COLOUR}.items()):
        canvas.draw_box(12 + 130 * index, 40, 18, 3, colour)
        canvas.draw_text(36 + 130 * index, 46, label)
    for index, (call, curves) in enumerate(calls.items()):
        row, column = divmod(index, COLUMN_COUNT)
        draw_panel(canvas, PANEL_WIDTH * column, HEADER_HEIGHT + PANEL_HEIGHT * row, call, curves)
    return str(canvas.to_svg())


def format_table(calls: dict[str, Curves]) -> list[str]:
    lines = [
        "| Call | 64 threads | 256 threads | Scratch on 256, MB |",
        "|---|--:|--:|--:|",
    ]
    for call, curves in calls.items():
        cells = [
            f"{min(float(rows[count]['speedup']) for rows in curves.values()):.0f}"
            for count in (64, 256)
        ]
        scratch_bytes = max(int(rows[256]["scratch_bytes"]) for rows in curves.values())
        lines.append(f"| `{call}` | {' | '.join(cells)} | {scratch_bytes / 1e6:.0f} |")
    return lines


def main(results_path: Path, page_path: Path) -> None:
    predictions = read_predictions(results_path)
    lines = []
    for element_count, calls in sorted(predictions.items(), reverse=True):
        size = format_count(element_count)
        chart_path = results_path.with_name(f"{size}.svg")
        chart_path.write_text(draw_chart(element_count, calls))
        link = chart_path.relative_to(page_path.parent)
        lines += ["", f"### {size} elements", "", f"![Predicted speed-up, {size} elements]({link})"]
        if element_count == max(predictions):
            lines += ["", "For the worse of the two distributions:", "", *format_table(calls)]
    introduction = page_path.read_text().partition(MARKER)[0]
    page_path.write_text(introduction + MARKER + "\n".join(lines) + "\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
