"""Charts, the confusion matrix and numbers."""

import random
from concurrent.futures import ThreadPoolExecutor
from xml.etree import ElementTree

import pytest

from shortlist.web.charts import chart
from shortlist.web.confusion import matrix_of
from shortlist.web.templatetags.shortlist import duration, percent

AWKWARD = ["$x^$ and $", "<script>alert(1)</script>", "退款 请求", "فاتورة", "a & b", 'say "hi"']


@pytest.mark.filterwarnings("error")
def test_charts_drawn_side_by_side_keep_labels_as_text_and_need_no_inline_style():
    def draw(name):
        return chart(lambda axes: axes.barh([name, "bell\a"], [1, 2]), name)

    with ThreadPoolExecutor(6) as threads:
        drawn = [ElementTree.fromstring(svg) for svg in threads.map(draw, AWKWARD)]
    for name, svg in zip(AWKWARD, drawn, strict=True):
        assert {text.text for text in svg.iter("text")} & set(AWKWARD) == {name}
        assert not [e for e in svg.iter() if e.tag in ("style", "script") or "style" in e.attrib]
        assert all("fill-muted" in text.get("class") for text in svg.iter("text"))


@pytest.mark.parametrize("most", [20, 200])
def test_the_matrix_puts_every_count_in_its_column(most):
    names, draws = [f"label {n}" for n in range(150)], random.Random(0)
    counts = {(name, name): 30 for name in names} | {(names[0], ""): 2}
    counts |= {tuple(draws.sample(names, 2)): draws.randint(1, 9) for _ in range(300)}
    counts["label 7", "label 99"] = 25
    lines = matrix_of([[*pair, rows] for pair, rows in counts.items()], most).lines
    shown = [line.label for line in lines]
    assert len(set(shown)) == min(most, 150)
    assert {"label 7", "label 99"} <= set(shown)
    for line in lines:
        spread = [rows for cell in line.cells for rows in [*[0] * cell.gap, cell.rows]]
        assert spread + [0] * line.gap == [counts.get((line.label, name), 0) for name in shown]


def test_rounding_never_claims_all_or_none():
    shares = [0, 0.0001, 0.95, 0.8625001, 0.9999, 1, None]
    assert list(map(percent, shares)) == ["0%", "<0.1%", "95%", "86.3%", ">99.9%", "100%", "–"]
    assert list(map(duration, [0.254, 42, 600, 7500])) == ["0.25 s", "42 s", "10 min", "2 h 5 min"]
