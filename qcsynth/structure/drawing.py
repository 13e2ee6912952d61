"""Draw the factors of a state."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Circle

from qcsynth import plotting
from qcsynth.structure.factors import Factor

NODE_RADIUS = 0.36
MIN_ROW_WIDTH = 11.0
INCHES_PER_UNIT = 0.42
COLOURS = dict(
    zip(("ghz", "non-stabilizer", "bell", "graph"), plotting.PALETTE), single=plotting.PALETTE[-1]
)


class Placement(NamedTuple):
    """The circle on which a factor's qubits are drawn, and the height of its caption."""

    factor: Factor
    radius: float
    x: float
    y: float
    caption_y: float


def draw_factors(factors: Sequence[Factor], ax: Axes | None = None) -> Figure:
    """Draw each factor's qubits on a circle, joined by its graph, or shaded if it has none."""
    placements, width, height = _arrange_in_rows(factors)
    ax = plotting.get_axes(ax, (INCHES_PER_UNIT * width, INCHES_PER_UNIT * height))
    for placement in placements:
        _draw_factor(placement, ax)
    ax.set(xlim=(0, width), ylim=(-height, 0), aspect="equal")
    ax.set_axis_off()
    return plotting.get_figure(ax)


def _arrange_in_rows(factors: Sequence[Factor]) -> tuple[list[Placement], float, float]:
    """Return the placements, largest factor first, and the width and height that they fill."""
    radii = [0.0 if len(f.qubits) == 1 else max(0.55, len(f.qubits) * 0.17) for f in factors]
    row_width = max(MIN_ROW_WIDTH, 2 * max(radii) + 1.6)
    placements, left, top, bottom = [], 0.0, 0.0, 0.0
    for radius, factor in sorted(zip(radii, factors), key=lambda item: -item[0]):
        cell_width = max(2 * radius + 1.3, 2.6 if factor.kind == "non-stabilizer" else 0)
        if left == 0 or left + cell_width > row_width:
            left, top, bottom = 0.0, bottom, bottom - 2 * radius - 1.7
        x, y = left + cell_width / 2, (top + bottom) / 2 + 0.3
        placements.append(Placement(factor, radius, x, y, bottom + 0.25))
        left += cell_width
    return placements, left if len(placements) == 1 else row_width, -bottom


def _draw_factor(placement: Placement, ax: Axes) -> None:
    factor, radius, x, y, caption_y = placement
    colour, angle_step = COLOURS[factor.kind], 2 * math.pi / len(factor.qubits)
    positions = {
        qubit: (x - radius * math.cos(i * angle_step), y + radius * math.sin(i * angle_step))
        for i, qubit in enumerate(factor.qubits)
    }
    if factor.kind == "non-stabilizer":
        ax.add_patch(Circle((x, y), radius + NODE_RADIUS + 0.1, color=colour, alpha=0.2, lw=0))
    for a, b in factor.edges or []:
        ax.plot(*zip(positions[a], positions[b]), color=colour, lw=1.3, zorder=1)
    for qubit, position in positions.items():
        ax.add_patch(Circle(position, NODE_RADIUS, color=colour, zorder=2))
        ax.text(*position, str(qubit), color="white", ha="center", va="center_baseline", size=10)
    ax.text(x, caption_y, factor.kind, ha="center", va="center", size=10)
