"""The steps in which the LLM answers a cell's questions, and the cell is scored."""

from collections import Counter

from django.db.models import Avg, Count, F, Q, Sum
from django.utils import timezone

from shortlist.classifiers.llm import LLM, Question
from shortlist.platform.llm import llm_calls
from shortlist.platform.models import Cell, CellPrediction, Experiment, LLMCall
from shortlist.platform.runs.accuracy import label_figures
from shortlist.platform.work import Lease


def ask(
    experiment: Experiment, cell: Cell, question: Question, lease: Lease
) -> tuple[LLMCall, bool]:
    """The call that answers the question, and whether it had to be made."""
    before = timezone.now()
    llm = LLM.from_json(experiment.llms[cell.llm])
    call = llm_calls.ask(experiment.project_id, llm, question, lease.check)
    if is_new := call.created_at >= before:
        with lease.commit():
            experiment.store(llm_calls=F("llm_calls") + 1)
    return call, is_new


def answer_questions(
    experiment: Experiment, lease: Lease, cell_id: int, positions: list[int]
) -> None:
    cell = experiment.cells.get(pk=cell_id)
    descriptions = Experiment.objects.values_list("split__descriptions", flat=True).get(
        pk=experiment.pk
    )
    waiting = cell.predictions.filter(question__isnull=False)
    for prediction in waiting.filter(position__in=positions):
        assert prediction.question is not None
        question = Question.from_json(prediction.question, descriptions)
        call, _ = ask(experiment, cell, question, lease)
        # As in the papers, an invalid answer is wrong: there is no falling back here.
        label = prediction.label if prediction.overruled and call.label else call.label or ""
        with lease.commit():
            answered = waiting.filter(pk=prediction.pk).update(
                question=None,
                call=call,
                label=label,
                prompt_tokens=call.prompt_tokens,
                examples=len(call.examples),
                examples_with_true_label=sum(
                    example["label"] == prediction.true_label for example in call.examples
                ),
            )
            experiment.store(done=F("done") + answered)
    score_cell(experiment, lease, cell_id)


def score_cell(experiment: Experiment, lease: Lease, cell_id: int) -> None:
    """Does nothing while a question of the cell is unanswered."""
    cell = experiment.cells.get(pk=cell_id)
    if cell.metrics or cell.predictions.filter(question__isnull=False).exists():
        return
    pairs = list(cell.predictions.values_list("true_label", "label"))
    metrics = _costs(cell) | _shortlists(cell)
    correct = b""
    if cell.llm or any(label for _, label in pairs):
        correct = bytes(true == label for true, label in pairs)
        metrics["accuracy"] = sum(correct) / len(pairs)
        metrics["macro_f1"] = label_figures(Counter(pairs))["macro_f1"]
    with lease.commit():
        Cell.objects.filter(pk=cell.pk).update(metrics=metrics, correct=correct)


def _costs(cell: Cell) -> dict[str, float]:
    """Means over all test rows: one that skips the LLM counts as zero."""
    totals = CellPrediction.objects.filter(cell=cell).aggregate(
        rows=Count("pk"),
        calls=Count("pk", filter=Q(asks=True)),
        invalid=Count("pk", filter=Q(call__isnull=False, label="")),
        shown=Sum("examples"),
        matching=Sum("examples_with_true_label"),
        found=Count("pk", filter=Q(examples_with_true_label__gt=0)),
        tokens=Avg("prompt_tokens"),
        selection=Avg("selection_seconds"),
        # Each call keeps the time that it took when it was made, so reuse does not flatter it.
        llm=Sum("call__seconds", default=0.0),
    )
    rows = totals["rows"]
    metrics = {
        "llm_calls": totals["calls"] / rows,
        "examples": totals["shown"] / rows,
        "prompt_tokens": totals["tokens"],
        "selection_seconds": totals["selection"],
    }
    if cell.llm:
        metrics |= {"invalid": totals["invalid"] / rows, "llm_seconds": totals["llm"] / rows}
    if totals["shown"]:
        metrics["label_share"] = totals["matching"] / totals["shown"]
        metrics["label_found"] = totals["found"] / totals["calls"]
    return metrics


def _shortlists(cell: Cell) -> dict[str, float]:
    found = cell.predictions.values_list("true_label", "shortlist")
    rows = [(true, shortlist) for true, shortlist in found if shortlist is not None]
    if not rows:
        return {}
    return {
        "coverage": sum(true in shortlist for true, shortlist in rows) / len(rows),
        "shortlist_size": sum(len(shortlist) for _, shortlist in rows) / len(rows),
    }
