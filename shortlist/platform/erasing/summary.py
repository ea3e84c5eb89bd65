"""What an erasure would touch, or has: counts and names, and never a text or a value."""

from typing import Any

from shortlist.platform.erasing.finding import Found, among
from shortlist.platform.models import (
    Annotation,
    Dataset,
    Erasure,
    Model,
    Prediction,
    Project,
    Run,
    Source,
    Work,
)

# What becomes of a model.
OUTCOMES = {
    "refit": "To be refitted",
    "withdraw": "To be withdrawn, as none of its datasets is left",
    "refitted": "Refitted",
    "refitted_without_llm": "Refitted without its LLM, which did not answer",
    "refitted_without_encoder": "Refitted without its encoder, which could not be loaded",
    "withdrawn": "Withdrawn, as it could not be refitted",
}


def of_rows(project: Project, found: Found) -> dict[str, Any]:
    """Call while they are there."""
    ids = among(found.row_ids)
    datasets = project.datasets.filter(pk__in=found.dataset_ids).defer("preview", "report")
    emptied = {dataset.pk for dataset in datasets if found.empties(dataset)}
    parts = list(Run.with_parts.filter(dataset__in=found.rows).defer("metrics"))
    live = Dataset.with_live.filter(pk__in=found.rows, is_live=True).values_list("pk", flat=True)
    said = Annotation.objects.filter(row__in=ids)
    kept = said.exclude(source=Source.FILE).filter(text_key__in=among(found.shared))
    return {
        "rows": len(found.row_ids),
        "live_rows": sum(len(found.rows[pk]) for pk in live),
        "copies": found.copies,
        "shared_texts": len(found.shared),
        "set_aside_rows": sum(map(len, found.set_aside.values())),
        "annotations": said.count() - kept.count(),
        "predictions": sum(
            Prediction.objects.filter(run=part, row__in=among(found.rows[part.dataset_id])).count()
            for part in parts
        ),
        "datasets": [
            named(each) | {"rows": len(found.rows.get(each.pk, ())), "deleted": each.pk in emptied}
            for each in datasets
        ],
        "runs": [
            named(run) | {"deleted": run.dataset_id in emptied}
            for run in parts
            if not (run.leader_id or run.is_live)
        ],
        "experiments": [
            named(each) | {"deleted": not emptied.isdisjoint([each.train_id, each.test_id])}
            for each in project.experiments.all()
            if each.train_id in found.rows or each.test_id in found.rows
        ],
        "models": [],
        "lost_texts": 0,
        "uploads": [],
        "prompts": None,
        "replays": None,
    }


def of_model(model: Model, found: Found) -> dict[str, Any]:
    """In a preview. Only the refit can tell whether the rows that remain are enough."""
    is_bereft = all(map(found.empties, model.datasets.defer("preview", "report")))
    return named(model) | {"outcome": "withdraw" if is_bereft else "refit"}


def note_models(erasure: Erasure, outcomes: dict[Model, str]) -> None:
    models = {each["id"]: each for each in erasure.touched["models"]}
    models |= {model.pk: named(model) | {"outcome": each} for model, each in outcomes.items()}
    erasure.store(touched=erasure.touched | {"models": [models[pk] for pk in sorted(models)]})


def named(work: Work) -> dict[str, Any]:
    return {"id": work.pk, "name": str(work)}
