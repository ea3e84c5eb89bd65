"""The form that the pages' forms start from, and fields that several of them share."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Self

from django import forms
from django.db.models import Prefetch, QuerySet
from django.http import HttpRequest

from shortlist.platform.errors import DISK_FULL, InputError, is_disk_full
from shortlist.platform.models import Dataset, Field, Model, Project, Status
from shortlist.platform.work import WaitingError

GONE = "What you chose has been deleted meanwhile. Choose again."


class Form(forms.Form):
    @classmethod
    def of(cls, request: HttpRequest, **arguments: Any) -> Self:
        """Bound to the request if that is a POST."""
        if request.method == "POST":
            return cls(data=request.POST, files=request.FILES, **arguments)
        return cls(**arguments)

    @contextmanager
    def showing_refusals(self) -> Iterator[None]:
        """Put an operation's refusal beside the field that it names."""
        try:
            yield
        except InputError as refusal:
            self.add_error(refusal.field if refusal.field in self.fields else None, str(refusal))
        except WaitingError as outage:
            self.add_error(None, str(outage))
        except OSError as error:
            if not is_disk_full(error):
                raise
            self.add_error(None, DISK_FULL)

    def checked(self) -> dict[str, Any]:
        """The values of a form that has no page of its own to show errors on."""
        for name, errors in self.errors.items():
            raise InputError(f"{self[name].label}: {errors[0]}")
        return self.cleaned_data

    def offer(self, name: str, choices: Any) -> None:
        """Set a menu's choices, or the rows that a look-up by id may find."""
        attribute = "queryset" if isinstance(choices, QuerySet) else "choices"
        setattr(self.fields[name], attribute, choices)

    def offer_fields(self, name: str, project: Project) -> None:
        """With only one, there is nothing to ask."""
        self.offer(name, project.fields.all())
        if project.fields.count() == 1:
            del self.fields[name]


class PercentField(forms.FloatField):
    """Typed as 95, cleaned to 0.95."""

    def clean(self, value: Any) -> float | None:
        percent = super().clean(value)
        return None if percent is None else round(percent / 100, 6)


def _described(dataset: Dataset) -> str:
    kind = "labelled" if dataset.labelled_count else "unlabelled"
    return f"{dataset} ({dataset.labelled_count or dataset.row_count:,} {kind} rows)"


class DatasetsField(forms.ModelMultipleChoiceField):
    default_error_messages = {"required": "Tick at least one dataset.", "invalid_choice": GONE}

    def __init__(self, **arguments: Any) -> None:
        super().__init__(None, widget=forms.CheckboxSelectMultiple, **arguments)

    def label_from_instance(self, dataset: Dataset) -> str:
        return _described(dataset)


class DatasetField(forms.ModelChoiceField):
    default_error_messages = {"invalid_choice": GONE}

    def __init__(self, **arguments: Any) -> None:
        arguments.setdefault("empty_label", None)
        super().__init__(None, **arguments)

    def label_from_instance(self, dataset: Dataset) -> str:
        return _described(dataset)


class ModelField(forms.ModelChoiceField):
    default_error_messages = {"invalid_choice": GONE}

    def __init__(self, **arguments: Any) -> None:
        super().__init__(None, empty_label=None, **arguments)

    def label_from_instance(self, model: Model) -> str:
        names = [str(dataset) for dataset in model.datasets.all()]
        data = " and ".join(names) if len(names) < 3 else f"{len(names)} datasets"
        reviews = ", with reviews" if model.sources.get("reviews") else ""
        target = f"{100 * model.target_accuracy:g}% target"
        return f"{model} ({model.get_preset_display()}, {target}, from {data}{reviews})"


class FieldField(forms.ModelChoiceField):
    """One of a project's fields, cleaned to its name."""

    default_error_messages = {"invalid_choice": GONE}

    def __init__(self, **arguments: Any) -> None:
        arguments.setdefault("empty_label", None)
        super().__init__(None, required=False, **arguments)

    def clean(self, value: Any) -> Any:
        chosen: Field | None = super().clean(value)
        return chosen.name if chosen else ""


def ready_datasets(project: Project) -> QuerySet[Dataset]:
    return project.datasets.filter(status=Status.SUCCEEDED).defer("preview", "report")


def labelled_datasets(project: Project) -> QuerySet[Dataset]:
    return ready_datasets(project).filter(labelled_count__gt=0)


def listed_models(project: Project) -> QuerySet[Model]:
    names = Prefetch("datasets", Dataset.objects.only("name").order_by("id"))
    return project.models.prefetch_related(names).defer("policy", "labels", "pairs")


def ready_models(project: Project) -> QuerySet[Model]:
    return listed_models(project).filter(status=Status.SUCCEEDED).defer("report")
