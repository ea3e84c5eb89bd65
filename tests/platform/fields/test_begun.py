"""A field that no file labels, and that people have begun to answer."""

from shortlist.platform.annotations import annotations
from shortlist.platform.models import Dataset, Model, Source
from shortlist.platform.projects.labels import add_label
from shortlist.platform.training import training
from shortlist.platform.training.training_rows import FEWEST_ANSWERS
from tests.platform.fields.tickets import only, tickets


def test_it_is_learnt_once_it_is_named_or_has_enough_answers(rest, owner, project):
    made = rest.upload(only(tickets("train", 60), "area"), label_column="area")
    rest.post(f"{rest.project}fields/", name="mood")
    dataset, mood = Dataset.objects.get(pk=made["id"]), project.fields.get(name="mood")
    glad, sad = (add_label(owner, mood, name).pk for name in ("glad", "sad"))
    rows = iter(dataset.rows.all())

    def learnt_after(*answers, **given):
        for label in answers:
            annotations.record(owner, mood, [annotations.Answer(next(rows), label)], Source.QUEUE)
        model = training.create_model(owner, project, [dataset], **given)
        return [part.field.name for part in model.parts]

    assert learnt_after(glad, None) == ["area"]
    rest.call("post", f"{rest.project}models/", 400, dataset=dataset.pk, fields=["mood"])
    assert learnt_after(sad) == ["area"]
    assert learnt_after(fields=["area", "mood"]) == ["area", "mood"]
    assert training.retrain_model(owner, Model.objects.latest("id")).part_count == 2
    assert learnt_after(*[glad] * (FEWEST_ANSWERS - 2)) == ["area", "mood"]
