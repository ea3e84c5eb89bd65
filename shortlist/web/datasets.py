"""Uploading a file, checking its preview, and the imported dataset."""

from importlib.resources import files
from typing import Any

from django import forms
from django.conf import settings
from django.db.models.expressions import RawSQL
from django.http import Http404, HttpResponse, HttpResponseBase
from django.shortcuts import redirect
from django.utils.http import content_disposition_header

from shortlist.jobs import control
from shortlist.platform.datasets import datasets, export
from shortlist.platform.datasets.intake.decoding import COMMON_ENCODINGS
from shortlist.platform.datasets.intake.delimited import DELIMITER_CHOICES
from shortlist.platform.datasets.intake.options import DELIMITER_NAMES, in_units
from shortlist.platform.datasets.report import report_today
from shortlist.platform.models import Dataset, Project, Role
from shortlist.web.forms import Form, ready_models
from shortlist.web.pages import FORM, POST, Request, about, show, signed_in
from shortlist.web.paging import page_of

SAMPLES = ("train", "test", "new")
SHOWN_COLUMNS = 12
# Cut by PostgreSQL, since a cell may hold a megabyte.
SHOWN_CELLS = RawSQL(
    "ARRAY(SELECT left(cell, 241) FROM jsonb_array_elements_text(cells) cell LIMIT %s)",
    [SHOWN_COLUMNS],
)
OPTIONAL_COLUMNS = ("group_column", "date_column")
NO_LABELS = "none"
_DELIMITERS = {mark: name for name, mark in DELIMITER_NAMES.items() if name in DELIMITER_CHOICES}


class UploadForm(Form):
    file = forms.FileField(allow_empty_file=True)


class ColumnsForm(Form):
    """Columns are sent by their place: a browser would alter line breaks within a name."""

    text_columns = forms.TypedMultipleChoiceField(
        label="Which columns hold the text?",
        help_text="Tick several to join them, such as a subject and a body.",
        required=False,
        coerce=int,
        widget=forms.CheckboxSelectMultiple,
    )
    label_column = forms.ChoiceField(label="Which column holds the label?", required=False)
    group_column = forms.ChoiceField(
        label="Which rows belong together?",
        required=False,
        help_text="A thread or a customer, say. Copies and quoted replies are found without it.",
    )
    date_column = forms.ChoiceField(
        label="When was each row written?",
        required=False,
        help_text="A model is then also tested on the newest rows.",
    )

    def __init__(self, dataset: Dataset, **arguments: Any) -> None:
        preview = dataset.preview
        self.columns: list[str] = preview.get("columns", [])
        used = dataset.options | preview.get("options", {})
        places = {name: str(place) for place, name in enumerate(self.columns)}
        initial = {
            "text_columns": [places.get(name) for name in used.get("text_columns") or []],
            "label_column": (places | {"": NO_LABELS}).get(used.get("label_column"), ""),
        }
        initial |= {name: places.get(used.get(name), "") for name in OPTIONAL_COLUMNS}
        super().__init__(initial=initial, **arguments)
        choices = [(place, name) for name, place in places.items()]
        self.offer("text_columns", choices)
        unanswered = [] if initial["label_column"] else [("", "Choose a column")]
        unlabelled = (NO_LABELS, "None: these texts are unlabelled")
        self.offer("label_column", [*unanswered, unlabelled, *choices])
        for name in OPTIONAL_COLUMNS:
            self.offer(name, [("", "No column says"), *choices])

    @property
    def uses_more(self) -> bool:
        return any(self.initial[name] for name in OPTIONAL_COLUMNS)

    def options(self) -> dict[str, Any]:
        """A question that is left open is Shortlist's to answer, or to ask again."""
        given = self.checked()
        named = {str(place): name for place, name in enumerate(self.columns)} | {NO_LABELS: ""}
        return {
            "text_columns": [self.columns[place] for place in given["text_columns"]],
            **{name: named.get(given[name]) for name in ("label_column", *OPTIONAL_COLUMNS)},
        }


class ReadingForm(Form):
    """How the file is cut into rows and cells. Only what its format has is asked."""

    sheet = forms.ChoiceField(required=False)
    records_key = forms.ChoiceField(label="Key of the records", required=False)
    header_row = forms.IntegerField(
        required=False, min_value=0, max_value=10**6, help_text="0 if the file has no header."
    )
    delimiter = forms.ChoiceField(required=False)
    quote = forms.ChoiceField(label="Quotation mark", required=False)
    encoding = forms.CharField(
        required=False, max_length=40, widget=forms.TextInput({"list": "encodings"})
    )

    def __init__(self, dataset: Dataset, **arguments: Any) -> None:
        super().__init__(initial=_named(dataset.options), **arguments)
        preview, found = dataset.preview, _named(dataset.preview.get("options", {}))
        menus = {"sheet": [], "records_key": [], "delimiter": DELIMITER_CHOICES}
        menus |= {"quote": ['"', "'", "none"]} | preview.get("choices", {})
        if (question := preview.get("question")) and question["option"] in ("sheet", "records_key"):
            menus[question["option"]] = question["choices"] or menus[question["option"]]
        for name, field in self.fields.items():
            is_found = found.get(name) is not None and name not in dataset.options
            automatic = f"Automatic ({found[name]})" if is_found else "Automatic"
            if name in menus:
                offered = dict.fromkeys(filter(None, [*menus[name], self.initial.get(name)]))
                self.offer(name, [("", automatic), *((choice, choice) for choice in offered)])
            else:
                field.widget.attrs["placeholder"] = automatic
        unasked = {name for name, menu in menus.items() if not menu}
        if preview.get("format") == "xlsx":
            unasked |= {"delimiter", "quote", "encoding"}
        if preview.get("format") in ("json", "jsonl"):
            unasked |= {"delimiter", "quote", "header_row"}
        for name in unasked - set(dataset.options):
            del self.fields[name]


def _named(options: dict[str, Any]) -> dict[str, Any]:
    delimiter = options.get("delimiter")
    return options | {"delimiter": _DELIMITERS.get(delimiter or "", delimiter)}


@about(Project)
def index(request: Request, project: Project) -> HttpResponse:
    page = page_of(request, project.datasets.defer("preview", "report"))
    return show(request, "datasets/list.html", project, page=page)


@about(Project, Role.EDITOR, FORM)
def upload(request: Request, project: Project) -> HttpResponse:
    form = UploadForm.of(request)
    if form.is_valid():
        with form.showing_refusals():
            file = form.cleaned_data["file"]
            dataset = datasets.upload_dataset(request.user, project, file, {}, preview=True)
            return redirect("dataset", control.start(dataset).pk)
    return show(
        request,
        "datasets/upload.html",
        project,
        form=form,
        max_bytes=settings.MAX_FILE_BYTES,
        max_size=in_units(settings.MAX_FILE_BYTES),
        max_rows=settings.MAX_ROWS,
    )


@about(Dataset)
def detail(request: Request, dataset: Dataset) -> HttpResponse:
    if dataset.is_ready:
        return show(
            request,
            "datasets/detail.html",
            dataset.project,
            dataset=dataset,
            report=report_today(dataset),
            page=page_of(
                request,
                dataset.rows.only("dataset", "position").annotate(shown=SHOWN_CELLS),
                "position",
            ),
            labelling=dataset.labellings.only("dataset").first(),
            shown_columns=SHOWN_COLUMNS,
            has_model=ready_models(dataset.project).exists(),
        )
    preview = dataset.preview
    used, asked = preview.get("options", {}), preview.get("question", {}).get("option")
    reading = ReadingForm(dataset)
    encoding = used.get("encoding") or "utf"
    doubts_encoding = asked == "encoding" or not encoding.lower().startswith("utf")
    return show(
        request,
        "datasets/preview.html",
        dataset.project,
        dataset=dataset,
        preview=preview,
        used=used,
        columns_form=ColumnsForm(dataset),
        reading_form=reading,
        asks_reading=asked in reading.fields or not preview.get("columns") or doubts_encoding,
        doubts_encoding=doubts_encoding,
        encodings=COMMON_ENCODINGS,
    )


@about(Dataset, Role.EDITOR, POST)
def choose_columns(request: Request, dataset: Dataset) -> HttpResponse:
    options = ColumnsForm.of(request, dataset=dataset).options()
    is_settled = "import" in request.POST and bool(options["text_columns"])
    return _mend(request, dataset, options, preview=not is_settled)


@about(Dataset, Role.EDITOR, POST)
def read_again(request: Request, dataset: Dataset) -> HttpResponse:
    options = ReadingForm.of(request, dataset=dataset).checked()
    # Read another way, the file may have other columns.
    options |= dict.fromkeys(["text_columns", "label_column", *OPTIONAL_COLUMNS])
    return _mend(request, dataset, options, preview=True)


def _mend(
    request: Request, dataset: Dataset, options: dict[str, Any], *, preview: bool
) -> HttpResponse:
    control.start(datasets.mend_dataset(request.user, dataset, options, preview=preview))
    return redirect("dataset", dataset.pk)


@about(Dataset)
def export_rows(request: Request, dataset: Dataset, file_format: str) -> HttpResponseBase:
    return export.export_dataset(request.user, dataset, file_format)


@about(Dataset)
def export_set_aside(request: Request, dataset: Dataset, file_format: str) -> HttpResponseBase:
    return export.export_set_aside(request.user, dataset, file_format)


@signed_in()
def sample(request: Request, name: str) -> HttpResponse:
    if name not in SAMPLES:
        raise Http404
    return HttpResponse(
        (files("shortlist") / "sample" / f"{name}.csv").read_bytes(),
        content_type="text/csv; charset=utf-8",
        headers={"Content-Disposition": content_disposition_header(True, f"{name}.csv")},
    )
