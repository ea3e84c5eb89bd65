"""How often a labelling's certificate is false, on files that are made to fool it.

    python -m benchmarks.certificates

The guesses claim that the file is just good enough. In truth it is too wrong, in several ways.
"""

from collections.abc import Callable

import numpy as np

from benchmarks.corpus import header, row
from benchmarks.labelling import audit
from shortlist.classifiers.promise import auditing, ladder

AUDITS, TARGET, ROUND = 2000, 0.95, 100
Wrong = Callable[[np.ndarray, np.random.Generator], np.ndarray]
# Each says which texts are wrong, given their places from 0 for the surest to 1.
FILES: dict[str, tuple[int, int, Wrong]] = {
    "Every label is wrong": (10_000, 1, lambda at, _: at >= 0),
    "The surest 6% are wrong": (10_000, 1, lambda at, _: at < 0.06),
    "A random 5.6% are wrong": (10_000, 1, lambda at, chance: chance.random(len(at)) < 0.056),
    "The least sure 20% are wrong": (10_000, 1, lambda at, _: at > 0.8),
    "Texts have 20 copies, and 15% are wrong": (500, 20, lambda at, x: x.random(len(at)) < 0.15),
    "300 rows, of which 30% are wrong": (300, 1, lambda at, x: x.random(len(at)) < 0.3),
    "A million rows, 6% wrong": (1_000_000, 1, lambda at, x: x.random(len(at)) < 0.06),
}


def run() -> None:
    risks = auditing.risk_after([]), auditing.risk_after([], is_round=True)
    columns = f"Ladder false ({risks[0]:.0%} allowed)", f"Round false ({risks[1]:.0%} allowed)"
    header("False certificates", "File", "Audits", *columns)
    for name, (texts, each, wrong) in FILES.items():
        chance, places = np.random.default_rng(0), np.linspace(0, 1, texts)
        is_wrong, copies, rows = wrong(places, chance), np.full(texts, each), texts * each
        allowed, count = ladder.allowed_errors(rows, TARGET), AUDITS if texts < 10**6 else 400
        rates = ladder.plan_ladder(1 - 0.3 * places**6, copies, allowed, risks[0]).rates
        missed = each * np.array(
            [len(audit(copies, is_wrong, rates, chance)[2]) for _ in range(count)]
        )
        errors = int(copies @ is_wrong)
        caught = chance.hypergeometric(errors, rows - errors, ROUND, count)
        bounds = [ladder.most_missed(ROUND / rows, found, risks[1]) for found in caught]
        shares = np.mean(missed > allowed), np.mean(errors - caught > bounds)
        row(name, f"{count:,}", *(f"{share:.1%}" for share in shares))


if __name__ == "__main__":
    run()
