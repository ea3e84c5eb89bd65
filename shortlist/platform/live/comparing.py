"""Comparing a retrained model with the served one on random checks of live rows.

Reviews and feedback would not do: they are no random sample, and the new model has learnt them.
"""

from collections import Counter
from dataclasses import dataclass

from django.db.models import Min

from shortlist import classifiers
from shortlist.classifiers.results.comparing import Changes
from shortlist.platform.models import Annotation, Check, InTraining, Model, Run
from shortlist.platform.models.label_values import named
from shortlist.platform.training import live_evidence, model_files

FEWEST_CHECKS, MOST_CHECKS = 20, 1000


@dataclass(frozen=True)
class Result:
    checks: int
    baseline_accuracy: float
    candidate_accuracy: float
    verdict: str  # as in a comparison


def result_of(old: Model, new: Model) -> Result | None:
    """Compare two parts without their LLMs. Give None if too few checks are new to both."""
    answers = _answers(new)
    keys = [each.text_key for each in answers]
    splits = zip(answers, *(model_files.fitted_of(x).splits(keys) for x in (old, new)), strict=True)
    answers = [each for each, *sides in splits if InTraining.FITTED not in sides]
    if len(answers) < FEWEST_CHECKS:
        return None
    outcomes = Counter(zip(_is_right(old, answers), _is_right(new, answers), strict=True))
    both, fixed, broken = outcomes[True, True], outcomes[False, True], outcomes[True, False]
    return Result(
        checks=len(answers),
        baseline_accuracy=(both + broken) / len(answers),
        candidate_accuracy=(both + fixed) / len(answers),
        verdict=Changes(fixed, broken).verdict,
    )


def _answers(part: Model) -> list[Annotation]:
    """One for each of the newest checks.

    A week counts up to its first check that nobody has reached. Unsure rows are answered sooner
    than accepted ones, and alone they would be unfair to the model that was unsure of them.
    """
    checks = Check.objects.filter(week__field=part.field_id)
    waiting = checks.filter(is_open=True, was_skipped=False)
    ends = dict(waiting.values_list("week").annotate(Min("pk")))
    answered = checks.filter(is_open=False).order_by("-pk").values_list("pk", "week", "answer")
    reached = [x for pk, week, x in answered if x and (week not in ends or pk < ends[week])]
    ids = reached[: 2 * MOST_CHECKS]
    found = (
        live_evidence.half_of(Annotation.objects.filter(pk__in=ids)).select_related("row").in_bulk()
    )
    return [found[pk] for pk in ids if pk in found]


def _is_right(part: Model, answers: list[Annotation]) -> list[bool]:
    loaded = [model_files.classifier_of(each) for each in part.parts]
    with model_files.encoder_errors():
        by_field = classifiers.predict_fields(loaded, [each.row.text for each in answers])
    run, names = Run(model=part, field=part.field), part.field.current_names()
    return [
        run.as_today(prediction.label) == named(answer.ids, names)
        for prediction, answer in zip(by_field[part.parts.index(part)], answers, strict=True)
    ]
