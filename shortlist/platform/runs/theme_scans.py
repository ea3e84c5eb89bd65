"""Finding a run's themes, in the background and only once somebody looks for them."""

from datetime import timedelta
from typing import TYPE_CHECKING, NamedTuple

from django.db import transaction
from django.db.models import Func, Max, Q, QuerySet
from django.utils import timezone

from shortlist.classifiers.scores.novelty import UNFAMILIAR
from shortlist.platform.datasets.cleaned import CleanedStart
from shortlist.platform.errors import ConflictError
from shortlist.platform.locks import lock_decisions
from shortlist.platform.models import Prediction, Run, Theme, ThemeScan
from shortlist.platform.runs.predictions import NONE_FITS, since
from shortlist.platform.runs.themes import rows_of
from shortlist.platform.training import model_files
from shortlist.platform.work import Lease, Step

if TYPE_CHECKING:  # It brings in scikit-learn, so only the workers load it.
    from shortlist.classifiers.themes.subjects import Candidate

# The most rows that are sampled of those that fit no label, of unfamiliar and of unusual ones.
SAMPLES = (600, 1000, 1400)
TYPICAL_TEXTS = 8
LIVE_PERIOD = timedelta(days=7)
QUEUED = Q(in_theme=True)
# A theme that has become a label has taken over the "none of these" of its rows.
UNPLACED = NONE_FITS & ~(QUEUED & Q(answer_is_outdated=True))


class Sampled(NamedTuple):
    prediction: int
    text_key: int
    candidate: "Candidate"


@transaction.atomic
def scan_of(run: Run) -> ThemeScan:
    """It is active if the run is new to it, or people have since said "none of these" again."""
    if not run.is_ready:
        raise ConflictError("Themes are found among all rows, so the run has to finish first.")
    scan, _ = ThemeScan.objects.get_or_create(run=run)
    if scan.is_ready and _is_behind(scan):
        scan.requeue()
    return scan


def plan(scan: ThemeScan) -> list[Step]:
    if not _is_behind(scan):
        return []
    scan.begin_stage("Looking for new subjects")
    return [Step(find)]


def _is_behind(scan: ThemeScan) -> bool:
    return scan.newest_none is None or scan.newest_none < _newest_none(scan.run)


def _newest_none(run: Run) -> int:
    return int(run.predictions.filter(UNPLACED).aggregate(id=Max("annotation", default=0))["id"])


def find(scan: ThemeScan, lease: Lease) -> None:
    from shortlist.classifiers.themes.subjects import new_subjects

    run = scan.run
    newest_none, sample = _newest_none(run), _sample(run)
    with model_files.encoder_errors():
        fitted = model_files.fitted_of(run.trained)
        subjects = new_subjects([row.candidate for row in sample], fitted)
    found = [_theme(run, [sample[at] for at in each.members], each.words) for each in subjects]
    with lease.commit():
        lock_decisions(run.project_id, shared=True)
        if ThemeScan.objects.filter(pk=scan.pk).exists():  # or else its run has been deleted
            _replace_themes(run, found)
            is_sampled = any(row.candidate.stands_for > 1 for row in sample)
            scan.store(newest_none=newest_none, is_sampled=is_sampled)


def _sample(run: Run) -> list[Sampled]:
    """Rows that people gave a label are left out, unless a theme queued them: it must be known."""
    from shortlist.classifiers.themes.subjects import UNSURE, UNUSUAL

    recent = since(run, timezone.now() - LIVE_PERIOD) if run.is_live else run.predictions
    rows = recent.exclude(model_reason="failed")
    others = rows.filter(Q(annotation=None) | (QUEUED & ~UNPLACED))
    unfamiliar = Q(novelty__gt=UNFAMILIAR) | QUEUED
    unusual = Q(novelty__gt=UNUSUAL) | Q(confidence__lt=UNSURE)
    return [
        *_draw(rows.filter(UNPLACED), SAMPLES[0], none_fits=True),
        *_draw(others.filter(unfamiliar), SAMPLES[1]),
        *_draw(others.filter(unusual & ~unfamiliar), SAMPLES[2]),
    ]


def _draw(rows: QuerySet[Prediction], most: int, *, none_fits: bool = False) -> list[Sampled]:
    """Draw rows by a hash, so that a later scan draws the same ones."""
    from shortlist.classifiers.themes.grouping import READ_CHARACTERS
    from shortlist.classifiers.themes.subjects import Candidate

    shuffled = rows.order_by(Func("row_id", function="hashint8"), "row_id")
    ids = list(shuffled.values_list("pk", flat=True)[:most])
    stands_for = max(1, rows.count() / most) if len(ids) == most else 1
    drawn = Prediction.objects.filter(pk__in=ids).order_by("row_id")
    start = CleanedStart("row__text", READ_CHARACTERS, whole=True)
    return [
        Sampled(pk, text_key, Candidate(text, novelty, confidence, none_fits, stands_for))
        for pk, text_key, text, novelty, confidence in drawn.values_list(
            "pk", "row__text_key", start, "novelty", "confidence"
        ).iterator(100)
    ]


def _theme(run: Run, members: list[Sampled], words: list[str]) -> Theme:
    distinct = {member.text_key: member.prediction for member in members}
    typical = list(distinct.values())[:TYPICAL_TEXTS]
    theme = Theme(run=run, words=words, text_keys=list(distinct), typical=typical)
    theme.rows = rows_of(theme).count()
    estimate = round(sum(member.candidate.stands_for for member in members))
    theme.estimated_rows = max(theme.rows, estimate)
    return theme


def _replace_themes(run: Run, found: list[Theme]) -> None:
    """A theme that is found again keeps its id, since somebody may be naming it.

    One that has become a label stays as it is, and is not offered a second time.
    """
    before = list(run.themes.all())
    taken: set[int] = set()
    for theme in found:
        same = [old for old in before if _overlap(theme, old)]
        if not any(old.label_id for old in same):
            if old := next((old for old in same if old.pk not in taken), None):
                theme.pk, theme.found_at = old.pk, old.found_at
            theme.save()
            taken.add(theme.pk)
    run.themes.filter(label=None).exclude(pk__in=taken).delete()


def _overlap(theme: Theme, other: Theme) -> bool:
    shared = set(theme.text_keys) & set(other.text_keys)
    return 2 * len(shared) > min(len(theme.text_keys), len(other.text_keys))
