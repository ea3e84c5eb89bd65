"""People who check a run, with the sample's own labels or the model's standing in for theirs."""

import json

from shortlist.platform.audits import verdicts
from shortlist.platform.review import review_queue, reviews
from tests.fixtures import sample, work_off

NAMES = {"Invoice", "Late delivery", "Sign-in", "Membership"}
FEW, ROWS = (part := [row for row in sample("train") if row["label"] in NAMES])[:120], part[120:]


def agree(row):
    return row.predicted_label


def disagree(row):
    return min(NAMES - {row.predicted_label})


def check_in_tens(owner, run, label_of):
    while verdicts.audit_state(run).verdict == "open":
        handed = review_queue.hand_out(owner, run, 10)
        assert handed.blind
        assert handed.predictions
        reviews.review_many(owner, run, {row.pk: label_of(row) for row in handed.predictions})
        work_off()
        run.refresh_from_db()
    return verdicts.audit_state(run)


def exported(api, run):
    content = b"".join(api.get(f"/api/v1/runs/{run.pk}/export.jsonl").streaming_content)
    return [json.loads(line) for line in content.splitlines()]
