import numpy as np
import pytest

from shortlist.classifiers.promise import auditing
from tests.platform.fields.tickets import Rest


@pytest.fixture(autouse=True)
def seeded_audits(monkeypatch):
    design_audit = auditing.design_audit

    def seeded(scores, target, _, *more, **named):
        return design_audit(scores, target, np.random.default_rng(0), *more, **named)

    monkeypatch.setattr(auditing, "design_audit", seeded)


@pytest.fixture
def rest(api, project):
    return Rest(api, project)
