"""Fills in what 0022 added. Students stay as ordinary models."""

import random
from collections import defaultdict
from typing import Any

from django.db import migrations

# A labelling dated its model from the moment at which it was trained, which is after its run began.
KINDS = """
    UPDATE platform_run r SET field_id = m.field_id, kind = CASE
        WHEN r.is_live THEN 'live'
        WHEN r.id IN (SELECT run_id FROM platform_labelling) OR r.status = 'needs_input'
            OR r.created_at < m.created_at AND r.leader_id IS NULL AND r.part_count = 1
            AND r.student_state <> 'took_over' THEN 'labelling'
        ELSE 'batch' END
    FROM platform_model m WHERE m.id = r.model_id;

    UPDATE platform_run r SET guessed_labels = m.labels
    FROM platform_model m WHERE m.id = r.model_id AND r.kind = 'labelling';

    UPDATE platform_run SET number = NULL WHERE is_live OR status = 'needs_input';

    UPDATE platform_labelling l SET target_accuracy = m.target_accuracy, llm_name = m.llm_name
    FROM platform_run r JOIN platform_model m ON m.id = r.model_id WHERE r.id = l.run_id;

    UPDATE platform_prediction SET true_label = ''
    WHERE true_label > '' AND run_id IN (SELECT id FROM platform_run WHERE kind = 'labelling');

    UPDATE platform_run SET metrics = '{"accuracy": null, "macro_f1": null, "coverage": null}' || (
        SELECT jsonb_object_agg(key, value) FROM jsonb_each(metrics) WHERE key IN (
            'promised_accuracy', 'drift', 'llm', 'seconds', 'rows', 'accepted', 'needs_review',
            'rows_in_training', 'routes', 'review_reasons', 'predicted_labels', 'shortlist_sizes',
            'mean_shortlist_size', 'single_label_share'
        )
    ) WHERE kind = 'labelling' AND metrics <> '{}';
"""

# The model's own reason was overwritten in the rows of a theme, and in those that an audit had
# accepted. Those get the likeliest one.
CAUSES = """
    UPDATE platform_prediction
    SET clashes = true, model_reason = reason_before_clash, priority = priority_before_clash
    WHERE needs_review AND model_reason = 'pair' AND reason_before_clash IS NOT NULL;

    UPDATE platform_prediction SET in_theme = true, model_reason = 'unfamiliar'
    WHERE needs_review AND model_reason = 'theme';

    UPDATE platform_prediction p SET audit_overrules = true, model_reason = 'unsure'
    FROM platform_audit a JOIN platform_run r ON r.id = a.run_id
    JOIN platform_model m ON m.id = r.model_id
    WHERE a.decides AND p.run_id = r.id AND p.model_reason = '' AND p.confidence < coalesce(
        (m.policy -> 'accept_from' ->> p.decided_by)::float, 2
    );

    UPDATE platform_prediction SET audit_overrules = true, model_reason = ''
    WHERE needs_review AND model_reason = 'audit';

    WITH counted AS (
        SELECT run_id, count(*) AS rows, CASE
            WHEN NOT audit_overrules THEN model_reason WHEN model_reason = '' THEN 'audit' ELSE ''
        END AS reason
        FROM platform_prediction WHERE run_id IN (
            SELECT id FROM platform_run WHERE metrics -> 'review_reasons' ?| '{pair,theme}'
        ) GROUP BY 1, 3
    ), by_run AS (
        SELECT run_id, jsonb_build_object(
            'accepted', coalesce(sum(rows) FILTER (WHERE reason = ''), 0),
            'needs_review', coalesce(sum(rows) FILTER (WHERE reason > ''), 0),
            'review_reasons', jsonb_object_agg(reason, rows) - ''
        ) AS counts FROM counted GROUP BY 1
    )
    UPDATE platform_run SET metrics = metrics || counts FROM by_run WHERE id = run_id;
"""

# The rows that a student had yet to classify lose their predictions, and so are classified again.
STUDENTS = """
    CREATE TEMPORARY TABLE stale ON COMMIT DROP AS
    SELECT unnest(array_agg(p.id)) AS id, whole.id AS run_id, p.row_id
    FROM platform_run whole
    JOIN platform_run part ON coalesce(part.leader_id, part.id) = whole.id
    JOIN platform_prediction p ON p.run_id = part.id
    JOIN platform_row r ON r.id = p.row_id
    LEFT JOIN platform_labelling l ON l.run_id = whole.id
    WHERE r.position / 2000 * 2000 = ANY(whole.stale_chunks) AND whole.stale_chunks <> '{}'
        AND NOT r.text_key = ANY(coalesce(l.text_keys, '{}'))
    GROUP BY whole.id, p.row_id
    HAVING bool_and(
        annotation_id IS NULL AND bulk_accept_id IS NULL AND llm_call_id IS NULL
        AND model_reason <> 'failed'
    );
    DELETE FROM platform_hold WHERE prediction_id IN (SELECT id FROM stale);
    UPDATE platform_annotation SET prediction_id = NULL
    WHERE prediction_id IN (SELECT id FROM stale);
    DELETE FROM platform_prediction WHERE id IN (SELECT id FROM stale);
    UPDATE platform_run r SET done = (
        SELECT count(*) FROM (
            SELECT FROM platform_prediction p JOIN platform_run part ON part.id = p.run_id
            WHERE coalesce(part.leader_id, part.id) = r.id
            GROUP BY row_id HAVING bool_and(llm_gain IS NULL)
        ) settled
    ) WHERE stale_chunks <> '{}';

    -- Two models share the answers of such a run, so no comparison may use it.
    UPDATE platform_run SET rationed = true WHERE student_state = 'took_over' AND metrics <> '{}';
"""

PROMISES = """
    UPDATE platform_model
    SET report = report #- '{promise,more_rows}', policy = policy #- '{report,promise,more_rows}'
"""

AUDITS = """
    UPDATE platform_audit a SET field_id = r.field_id, fingerprint = ARRAY(
        SELECT text_key & 1048575 FROM (
            SELECT DISTINCT text_key FROM platform_row WHERE dataset_id = r.dataset_id
            ORDER BY 1 LIMIT 64
        ) smallest
    ) FROM platform_run r WHERE r.id = a.run_id;

    UPDATE platform_run r SET moved_to = 0, certified_accuracy = NULL
    FROM platform_audit a WHERE a.run_id = r.id AND a.done < a.total;
    UPDATE platform_run SET status = 'queued', finished_at = NULL
    WHERE id IN (SELECT coalesce(leader_id, id) FROM platform_run WHERE moved_to = 0);

    INSERT INTO platform_check (field_id, audit_id, prediction_id, was_accepted, answer)
    SELECT r.field_id, a.id, c.prediction_id, c.was_accepted, (
        SELECT max(d.id) FROM platform_annotation d
        WHERE (d.field_id, d.text_key, d.source) = (r.field_id, text.text_key, 'audit')
            AND d.undone_at IS NULL
    )
    FROM platform_auditrow c JOIN platform_run r ON r.id = c.run_id
    JOIN platform_prediction p ON p.id = c.prediction_id
    JOIN platform_row text ON text.id = p.row_id
    LEFT JOIN platform_audit a ON a.run_id = r.id ORDER BY c.id;

    INSERT INTO platform_check (
        field_id, week_id, prediction_id, day, was_accepted, was_skipped, answer, is_right
    )
    SELECT w.field_id, w.id, prediction_id, day, was_accepted, was_skipped, answer, is_right
    FROM platform_livecheck c JOIN platform_week w ON w.id = c.week_id ORDER BY c.id;
    DELETE FROM platform_livecheck;

    UPDATE platform_check SET was_shown = true, is_open = answer IS NULL
    WHERE answer IS NOT NULL OR prediction_id IN (SELECT prediction_id FROM platform_hold);

    UPDATE platform_audit SET attempt = 0
    WHERE id IN (SELECT audit_id FROM platform_check WHERE NOT is_open);
"""


def drop_untrained_models(apps: Any, _: Any) -> None:
    """A labelling kept a model in waiting, for as long as it was still learning."""
    runs, models = (apps.get_model("platform", name)._base_manager for name in ("Run", "Model"))
    waiting = runs.filter(kind="labelling", model__status="needs_input")
    ids = list(waiting.values_list("model", flat=True))
    waiting.update(model=None)
    models.filter(pk__in=ids).delete()


def judge_checks(apps: Any, _: Any) -> None:
    """An audit judged its checks anew each time, by the labels as they stand now."""
    checks, annotations, predictions, labels = (
        apps.get_model("platform", name)._base_manager
        for name in ("Check", "Annotation", "Prediction", "Label")
    )
    today = {pk: into or pk for pk, into in labels.values_list("pk", "merged_into")}
    for check in checks.filter(is_open=False).exclude(is_right=True).iterator():
        answer = annotations.filter(pk=check.answer).values_list("label", "tags").first()
        made = predictions.filter(pk=check.prediction_id)
        found = made.values_list("predicted_label", "run__model__labels").first()
        if not (answer and found):
            continue  # Its live row has expired. The week has stored what it found.
        (label, tags), (name, known) = answer, found
        said = sorted({today[pk] for pk in tags or [label] if pk})
        predicted = sorted({today[each["ids"][0]] for each in known if _names(name, each["name"])})
        if check.is_right is None:
            check.is_right = said == predicted and answer != (None, None)
        check.mistake = None if check.is_right else [said, predicted]
        check.is_forgiven = not check.is_right and bool(said) and said == predicted
        check.save(update_fields=["is_right", "mistake", "is_forgiven"])


def _names(predicted: str, name: str) -> bool:
    as_tag = name.replace("\x1e", "\x1e0").replace("\x1f", "\x1e1")
    return f"\x1f{as_tag}\x1f" in predicted if predicted.startswith("\x1f") else predicted == name


def join_weeks(apps: Any, _: Any) -> None:
    """Each share had a week of its own. Their checks are thinned to the one lowest chance."""
    notices = apps.get_model("platform", "Notice").objects
    alike = defaultdict(list)
    for week in apps.get_model("platform", "Week").objects.exclude(run=None):
        alike[week.run_id, week.start].append(week)
    for weeks in (weeks for weeks in alike.values() if weeks[1:]):
        kept = max(weeks, key=lambda week: (week.is_broken, week.pk))
        share = min((week.share for week in weeks if week.share), default=0)
        for week in weeks:
            ids = week.checks.values_list("pk", flat=True)
            dropped = [pk for pk in ids if random.random() * week.share > share]
            week.checks.filter(pk__in=dropped).delete()
            if week != kept:
                week.checks.update(week=kept)
                notices.filter(week=week).update(week=None, is_over=True)
                week.delete()
        kept.share = share
        if not all(week.share for week in weeks):
            kept.risk = 1e-300  # Some rows had no chance, so no checks are enough to certify it.
        kept.save(update_fields=["share", "risk"])


class Migration(migrations.Migration):
    dependencies = [("platform", "0022_causes_and_checks")]

    operations = [
        migrations.RunSQL([KINDS, CAUSES, STUDENTS, PROMISES, AUDITS]),
        migrations.RunPython(drop_untrained_models),
        migrations.RunPython(judge_checks),
        migrations.RunPython(join_weeks),
    ]
