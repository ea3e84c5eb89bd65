"""The charts of a run, each drawn from the metric of its name."""

from collections.abc import Callable
from typing import Any

from matplotlib.axes import Axes

from shortlist.web.charts import MUTED, chart, percent_axis

LONGEST_SHORTLIST = 10


def calibration(tenths: list[dict[str, Any]]) -> str:
    def draw(axes: Axes) -> None:
        axes.plot([0, 1], [0, 1], color=MUTED, linewidth=1, linestyle="--")
        confidences = [tenth["confidence"] for tenth in tenths]
        lows, highs = zip(*(tenth["interval"] for tenth in tenths), strict=True)
        axes.vlines(confidences, lows, highs, linewidth=5, alpha=0.25)
        axes.plot(confidences, [tenth["accuracy"] for tenth in tenths], "o", clip_on=False)
        axes.set(xlabel="Confidence", ylabel="Rows that were right", xlim=(0, 1.02), ylim=(0, 1))
        axes.xaxis.set_major_formatter(percent_axis())
        axes.yaxis.set_major_formatter(percent_axis())

    return chart(draw, "The share of rows that were right, by the model's confidence")


def shortlist_sizes(sizes: list[list[int]]) -> str:
    largest = min(LONGEST_SHORTLIST, max(3, *(size for size, _ in sizes)))
    rows = [0] * (largest + 1)
    for size, count in sizes:
        rows[min(size, largest)] += count
    names = [str(size) for size in range(largest + 1)]
    names[-1] += "+" * (largest == LONGEST_SHORTLIST)

    def draw(axes: Axes) -> None:
        bars = axes.bar(range(len(rows)), [count / sum(rows) for count in rows], tick_label=names)
        axes.bar_label(bars, [f"{count:,}" if count else "" for count in rows], padding=3, size=8)
        axes.set(xlabel="Labels on the shortlist", ylabel="Rows")
        axes.margins(y=0.1)
        axes.xaxis.grid(False)
        axes.yaxis.set_major_formatter(percent_axis())

    return chart(draw, "The share of rows by the number of labels on their shortlist")


CHARTS: dict[str, Callable[[Any], str]] = {
    "calibration": calibration,
    "shortlist_sizes": shortlist_sizes,
}
