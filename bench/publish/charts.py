"""The SVG charts of the performance page."""

import math
import re
from collections.abc import Callable
from html import escape

from results import Case, format_time

WIDTH = 880
LIBFJ_COLOUR, LOSS_COLOUR, REFERENCE_COLOUR, GRID_COLOUR, TEXT_COLOUR = (
    "#1f6fb2",
    "#d1502f",
    "#a9afb6",
    "#dfe2e6",
    "#20242a",
)
PEER_COLOURS = ["#d1502f", "#c28a00", "#3b8c55", "#8558b0", "#b5487f", "#5b8b95", "#7a6248"]
Scale = Callable[[float], float]


class Canvas:
    def __init__(self, title: str, height: float) -> None:
        # An opaque background keeps the chart readable on a dark page.
        self.parts = [
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height:.0f}" '
            f'viewBox="0 0 {WIDTH} {height:.0f}" font-family="sans-serif" role="img">',
            f"<title>{escape(title)}</title>",
        ]
        self.draw_box(0, 0, WIDTH, height, "white")
        self.draw_text(12, 24, title, size=15)

    def draw_box(self, x: float, y: float, width: float, height: float, colour: str) -> None:
        self.parts.append(
            f'<rect x="{x:.1f}" y="{y:.1f}" width="{width:.1f}" height="{height:.1f}" '
            f'fill="{colour}"/>'
        )

    def draw_line(self, points: list[tuple[float, float]], colour: str, width: float = 1) -> None:
        path = " ".join(f"{x:.1f},{y:.1f}" for x, y in points)
        self.parts.append(
            f'<polyline points="{path}" fill="none" stroke="{colour}" stroke-width="{width}"/>'
        )

    def draw_text(
        self,
        x: float,
        y: float,
        text: str,
        anchor: str = "start",
        colour: str = TEXT_COLOUR,
        size: int = 12,
    ) -> None:
        self.parts.append(
            f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}" fill="{colour}" '
            f'font-size="{size}">{escape(text)}</text>'
        )

    def to_svg(self) -> str:
        return "\n".join([*self.parts, "</svg>\n"])


def make_log_scale(low: float, high: float, start: float, end: float) -> Scale:
    return lambda value: start + (end - start) * math.log(value / low) / math.log(high / low)


def draw_headline(title: str, cases: list[tuple[str, Case]]) -> str:
    """For each case, a bar for libfj's time above one for its reference's."""
    left, max_bar_length, step = 270, 330, 44
    canvas = Canvas(title, 50 + step * len(cases))
    for index, (label, case) in enumerate(cases):
        libfj, reference, top = case.libfj, case.reference, 44 + step * index
        assert reference
        canvas.draw_text(left - 10, top + 20, label, "end", size=13)
        bars = [
            (
                libfj.ns,
                LOSS_COLOUR if case.is_slower_than_peer else LIBFJ_COLOUR,
                f"libfj, {reference.ns / libfj.ns:.1f}× the speed",
            ),
            (reference.ns, REFERENCE_COLOUR, reference.library_name),
        ]
        for bar_index, (ns, colour, name) in enumerate(bars):
            length = max_bar_length * ns / max(libfj.ns, reference.ns)
            canvas.draw_box(left, top + 17 * bar_index, length, 15, colour)
            canvas.draw_text(
                left + length + 6, top + 17 * bar_index + 12, f"{format_time(ns)}: {name}"
            )
    return canvas.to_svg()


def draw_speedups(title: str, cases: list[Case]) -> str:
    """Bars from 1 on a log scale, so that half the speed looks as large as twice."""
    step, bottom = 18, 46 + 18 * len(cases)
    low = math.floor(math.log2(min(0.5, *(case.speedup for case in cases))))
    high = math.ceil(math.log2(max(2, *(case.speedup for case in cases))))
    to_x = make_log_scale(2**low, 2**high, 310, 610)
    canvas = Canvas(title, bottom + 26)
    for power in range(low, high + 1):
        x = to_x(2**power)
        canvas.draw_line([(x, 40), (x, bottom)], GRID_COLOUR if power else TEXT_COLOUR)
        canvas.draw_text(x, bottom + 14, f"{2**power:.3g}×", "middle", size=10)
    for index, case in enumerate(cases):
        assert case.reference
        top, (start, end) = 44 + step * index, sorted([to_x(1), to_x(case.speedup)])
        colour = LOSS_COLOUR if case.is_slower_than_peer else LIBFJ_COLOUR
        canvas.draw_text(300, top + 11, case.name, "end")
        canvas.draw_box(start, top, max(end - start, 1), 13, colour)
        canvas.draw_text(668, top + 11, f"{case.speedup:.2f}×", "end", colour)
        canvas.draw_text(676, top + 11, case.reference.library_name, size=11)
    return canvas.to_svg()


def get_fixed_grains(case: Case) -> list[tuple[int, float]]:
    """The grain and time of each measurement that is labelled "grain N"."""
    matches = [
        (re.fullmatch(r"(?:libfj )?grain (\d+)", entry.label), entry.ns)
        for entry in case.measurements
    ]
    return sorted((int(match[1]), ns) for match, ns in matches if match)


def draw_grain_panel(canvas: Canvas, case: Case, top: float, height: float) -> None:
    grains = get_fixed_grains(case)
    # A schedule that was tried with several chunk sizes is shown at its best.
    schedules: dict[str, tuple[str, float]] = {}
    for entry in sorted(case.measurements[1:], key=lambda entry: entry.ns):
        if entry.role != "skipped" and "grain" not in entry.label:
            schedules.setdefault(re.sub(r"[ ,]*\d+$", "", entry.label), (entry.label, entry.ns))
    levels = [("libfj, tuned", case.libfj.ns, LIBFJ_COLOUR)]
    levels += [
        (*schedules[key], PEER_COLOURS[i % len(PEER_COLOURS)])
        for i, key in enumerate(sorted(schedules))
    ]
    times = [ns for _, ns in grains] + [ns for _, ns, _ in levels]
    left, right, bottom = 80, 600, top + height
    to_x = make_log_scale(grains[0][0], grains[-1][0], left, right)
    to_y = make_log_scale(min(times) / 1.1, max(times) * 1.1, bottom, top)

    canvas.draw_text(left, top - 8, case.name, size=13)
    for tick in range(5):
        ns = min(times) * (max(times) / min(times)) ** (tick / 4)
        canvas.draw_line([(left, to_y(ns)), (right, to_y(ns))], GRID_COLOUR)
        canvas.draw_text(left - 6, to_y(ns) + 4, format_time(ns), "end", size=10)
    for _, ns, colour in reversed(levels):
        canvas.draw_line(
            [(left, to_y(ns)), (right, to_y(ns))], colour, 3 if colour == LIBFJ_COLOUR else 1
        )
    canvas.draw_line([(to_x(grain), to_y(ns)) for grain, ns in grains], TEXT_COLOUR, 1.5)
    for grain, ns in grains:
        canvas.draw_box(to_x(grain) - 2.5, to_y(ns) - 2.5, 5, 5, TEXT_COLOUR)
        canvas.draw_text(to_x(grain), bottom + 13, str(grain), "middle", size=10)
    levels.append(("libfj, best fixed grain", min(ns for _, ns in grains), TEXT_COLOUR))
    for index, (name, ns, colour) in enumerate(sorted(levels, key=lambda level: -level[1])):
        canvas.draw_text(
            right + 16, top + 10 + 15 * index, f"{format_time(ns)}: {name}", colour=colour
        )


def draw_grain_chart(cases: list[Case]) -> str:
    step = 230
    title = "Time against a fixed grain (black), beside the tuned call and other schedules"
    canvas = Canvas(title, 40 + step * len(cases))
    for index, case in enumerate(cases):
        draw_grain_panel(canvas, case, 64 + step * index, step - 60)
    return canvas.to_svg()
