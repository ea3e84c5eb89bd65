import numpy as np
import pytest

from shortlist.classifiers.promise import auditing


@pytest.fixture(autouse=True)
def seeded_audits(monkeypatch):
    design_audit = auditing.design_audit

    def seeded(scores, target, _, *more):
        return design_audit(scores, target, np.random.default_rng(0), *more)

    monkeypatch.setattr(auditing, "design_audit", seeded)
