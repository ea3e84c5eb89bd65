"""Taking rows out of experiments."""

from django.db.models import Q

from shortlist.platform.models import CellPrediction, Dataset, Split
from shortlist.platform.models.queries import among


def remove_rows(dataset: Dataset, ids: list[int], *, is_emptied: bool) -> list[str]:
    """A finished one keeps its figures, and any other starts over. Gives files to delete."""
    files, going = list[str](), set(ids)
    for experiment in dataset.project.experiments.filter(Q(train=dataset) | Q(test=dataset)):
        split = Split.objects.filter(experiment=experiment).first()
        cell_files = list(experiment.cells.values_list("file", flat=True))
        if is_emptied:
            files += cell_files
            experiment.delete()
        elif not split or going.isdisjoint([*split.train_ids, *split.test_ids]):
            continue
        elif experiment.is_ready:
            predictions = CellPrediction.objects.filter(cell__experiment=experiment)
            predictions.filter(row__in=among(ids)).delete()
            if not going.isdisjoint(split.train_ids):
                predictions.exclude(first_examples=[]).update(first_examples=[])
        else:
            files += cell_files
            experiment.cells.all().delete()
            split.delete()
            experiment.store(test_rows=0, notes=[], done=0, total=0)
    return files
