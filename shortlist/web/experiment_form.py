"""The form that describes an experiment's grid."""

import re
from dataclasses import asdict
from typing import Any

from django import forms

from shortlist.classifiers.presets.variants import METHOD_NAMES
from shortlist.platform.experiments.grids import MOST_VALUES, Grid
from shortlist.platform.experiments.operations import grid_from
from shortlist.platform.models import Dataset, Project
from shortlist.platform.training import encoders
from shortlist.web.forms import DatasetField, FieldField, Form, labelled_datasets
from shortlist.web.llm_choices import llm_choices

# By key in grids.READY_MADE: a title and what it is for.
STARTING_POINTS = {
    "selection": (
        "Selection only",
        "How often each method's examples carry the right label. No LLM, so it takes seconds.",
    ),
    "meta-sel-paper": (
        "The Meta-Sel paper",
        "Meta-Sel, its eleven baselines and its ablations, on the 1,000 hardest test rows.",
    ),
    "cicle-paper": (
        "The CICLe paper",
        "CICLe against examples for every label, from 100 to 5,000 training rows.",
    ),
}
USUAL_METHODS = ["base", "auto", "meta-sel", "cicle"]


class NumbersField(forms.CharField):
    """Typed as `100, 200`, cleaned to a list."""

    def prepare_value(self, value: Any) -> Any:
        return ", ".join(map(str, value)) if isinstance(value, list) else value

    def clean(self, value: Any) -> list[int]:
        parts = super().clean(value).replace(",", " ").split()
        # 1,000 would read as 1 and 0.
        if len(parts) > MOST_VALUES or not all(re.fullmatch(r"0|[1-9]\d{0,9}", p) for p in parts):
            raise forms.ValidationError(
                f"Give up to {MOST_VALUES} whole numbers with commas between, such as 500, 1000."
            )
        return [int(part) for part in parts]


def boxes(label: str, choices: Any, **arguments: Any) -> forms.MultipleChoiceField:
    return forms.MultipleChoiceField(
        label=label, choices=choices, widget=forms.CheckboxSelectMultiple, **arguments
    )


class ExperimentForm(Form):
    field = FieldField(empty_label="The first that takes one label")
    train = DatasetField(label="Train on")
    test = DatasetField(label="Test on", required=False, empty_label="A fifth of the same dataset")
    methods = boxes(
        "Methods",
        [(name, name) for name in METHOD_NAMES],
        help_text="auto is Shortlist's default, and base is a simple classifier with no LLM. "
        "meta-sel and cicle follow their papers; the rest are those papers' baselines.",
    )
    llms = boxes("LLMs", [], required=False)
    seeds = NumbersField(label="Seeds", help_text="Several give each result a spread.")
    train_sizes = NumbersField(
        label="Training sizes",
        required=False,
        help_text="Several give learning curves. Empty: all.",
    )
    test_size = forms.IntegerField(label="Test rows", required=False, help_text="Empty: all.")
    test_subset = forms.ChoiceField(
        label="Which test rows",
        choices=[("stratified", "A stratified sample"), ("challenge", "The hardest (low margin)")],
    )
    meta_sel_k = NumbersField(
        label="Meta-Sel: other numbers of examples",
        required=False,
        help_text="It always runs with 5 as well.",
    )
    meta_training = boxes(
        "Meta-Sel: other amounts of meta-training",
        [("none", "None"), ("small", "Small"), ("large", "Large")],
        required=False,
    )
    calibrations = boxes(
        "CICLe: calibration", [("standard", "Standard"), ("per-class", "Per class")]
    )
    nearest_first = forms.BooleanField(
        label="CICLe: sort examples by similarity, as its authors' code does", required=False
    )
    learning_rows = forms.IntegerField(
        label="Training rows that ts-bandit, a2c, rdes and reinforce practise on",
        help_text="Each costs an LLM call.",
    )
    online = forms.BooleanField(
        label="Let those four learn from test labels instead",
        required=False,
        help_text="The Meta-Sel paper's protocol. Such results are marked “online”.",
    )
    thinking = forms.BooleanField(
        label="Let the LLMs think before they answer",
        required=False,
        help_text="Ollama's default, which the Meta-Sel paper kept. Calls take many times as long.",
    )

    def __init__(self, project: Project, ready_made: str, **arguments: Any) -> None:
        if ready_made in STARTING_POINTS:
            grid = grid_from({}, ready_made)
        else:
            grid = grid_from({"methods": USUAL_METHODS, "test_size": 200})
        datasets = labelled_datasets(project)
        largest = datasets.order_by("-labelled_count").first()
        super().__init__(initial=asdict(grid) | {"train": largest}, **arguments)
        self.offer_fields("field", project)
        self.offer("train", datasets)
        self.offer("test", datasets)
        self.llm_choices = llms = llm_choices(project, self["llms"].data or [])
        self.offer("llms", [(name, name) for name in llms.names])
        self.fields["llms"].help_text = (
            "With none ticked, only the choice of examples is compared."
            if llms.names or llms.outages
            else "None is set up, so only the choice of examples is compared."
        )
        if not encoders.listed().names:
            self.offer("methods", [(n, n) for n in METHOD_NAMES if n != "per-class-dense"])

    @property
    def has_paper_settings(self) -> bool:
        """Whether their fold starts open."""
        names = ("meta_sel_k", "meta_training", "nearest_first", "online", "thinking")
        varied = any(self[name].value() for name in names)
        return bool(self.errors) or varied or self["calibrations"].value() != ["standard"]

    def asked_for(self) -> tuple[Dataset, Dataset | None, Grid, str]:
        options = dict(self.cleaned_data)
        field = options.pop("field", "")
        return options.pop("train"), options.pop("test"), Grid(**options), field
