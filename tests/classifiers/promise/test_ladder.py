import numpy as np
import pytest
from scipy.stats import hypergeom

from shortlist.classifiers.promise import auditing, ladder

ROWS, ALLOWED, RISK = 4000, 200, 0.09
CHANCES = 1 - np.linspace(0, 1, ROWS) ** 6 * 0.3


def missed_by_a_walk(is_wrong, copies, rates, random):
    made, end = ladder.walk(ladder.first_rungs(copies, rates, random), is_wrong, len(rates))
    return (copies * is_wrong * (made < 0))[: None if end is None else end + 1].sum()


@pytest.mark.parametrize(
    ("is_wrong", "copies", "least"),
    [
        (np.arange(ROWS) >= 0, 1, 0.06),
        (np.arange(ROWS) < ALLOWED + 40, 1, 0.06),
        (np.arange(ROWS) % 10 == 0, 1, 0.06),
        (np.arange(ROWS) % 4 == 0, 30, 0),
    ],
)
def test_a_ladder_fails_no_more_often_than_its_risk_whatever_the_labels(is_wrong, copies, least):
    rates, random = (
        ladder.plan_ladder(CHANCES, np.ones(ROWS), ALLOWED, RISK).rates,
        np.random.default_rng(0),
    )
    walks = [missed_by_a_walk(is_wrong, np.full(ROWS, copies), rates, random) for _ in range(1000)]
    assert least <= np.mean(np.array(walks) > ALLOWED) <= RISK + 0.02


@pytest.mark.parametrize("seed", range(20))
def test_rates_only_rise_and_keep_the_risk(seed):
    random = np.random.default_rng(seed)
    count, allowed = random.choice([1, 7, 300, 5000]), int(random.choice([0, 1, 12, 400]))
    chances = np.sort(random.beta(random.choice([0.5, 5, 500]), 1, count))[::-1].round(3)
    risk = random.choice([0.09, 0.001])
    plan = ladder.plan_ladder(chances, random.choice([1, 1, 1, 60], count), allowed, risk)
    assert 0 <= plan.answers <= count + 1e-6
    assert (np.diff(plan.rates) >= 0).all()
    assert ((plan.rates > 0) & (plan.rates <= 1)).all()
    assert ladder.chance_of_more(plan.rates, allowed) <= risk


@pytest.mark.parametrize("seed", range(10))
def test_a_check_that_is_handed_out_early_is_needed_whatever_the_others_find(seed):
    random = np.random.default_rng(seed)
    rungs, is_wrong = random.integers(0, 9, 200), random.random(200) < 0.1
    early, _ = ladder.walk(rungs, is_wrong & (random.random(200) < 0.3), 6)
    made, end = ladder.walk(rungs, is_wrong, 6)
    walked = slice(None if end is None else end + 1)
    assert (made >= early)[walked].all()


@pytest.mark.parametrize("wrong", [0, 30, 300, 1500, 2900])
def test_a_round_bounds_any_number_of_wrong_rows(wrong):
    caught = np.arange(101)
    bounds = np.array([ladder.most_missed(100 / 3000, each, 0.04) for each in caught])
    assert hypergeom.pmf(caught, 3000, wrong, 100)[wrong - caught > bounds].sum() <= 0.04
    assert bounds[10] < 600


def test_rounds_and_audits_in_any_order_share_one_risk():
    for seed in range(20):
        spent = []
        for is_round in np.random.default_rng(seed).random(30) < 0.5:
            spent.append(auditing.risk_after(spent, is_round=is_round))
        assert min(spent) > 0
        assert sum(spent) < auditing.RISK
