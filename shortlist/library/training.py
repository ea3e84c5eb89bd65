"""Training in a caller's own process, by the steps that a server takes."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from shortlist.classifiers import Classifier, Encoders, Fitted, Settings
from shortlist.classifiers.llm import LLM
from shortlist.classifiers.model import download
from shortlist.classifiers.policies.certification import make_policy
from shortlist.classifiers.policies.trial import try_llm
from shortlist.classifiers.training.fields import FieldRows, fit_fields
from shortlist.library.labels import Labels, Said, name_of
from shortlist.library.llm import asking
from shortlist.library.model import Model
from shortlist.library.tables import as_pandas
from shortlist.library.texts import is_missing


def train(
    texts: list[str],
    fields: Sequence[tuple[Labels, Said]],
    groups: Any,
    settings: Settings,
    encoders: Encoders,
    llm: LLM | None,
    llm_server: str | None,
    descriptions: Mapping[str, str],
    progress: Callable[[str, float], None],
    *,
    from_names: bool,
) -> Model:
    """Train a model of one or several fields. Rows without a text are left out.

    With `from_names`, it also knows the labels that no row has.
    """
    known = {name for labels, _ in fields for name in labels.positions}
    if unknown := sorted(settings.label_targets.keys() - known):
        raise ValueError(f"label_targets names “{unknown[0]}”, and no row has that label.")
    named = _group_names(groups, len(texts))
    rows = [row for row, text in enumerate(texts) if text.strip()]
    if not rows:
        raise ValueError("Every text is empty.")
    lessons = [
        FieldRows(
            [said[row] for row in rows],
            _settings_for(labels, settings),
            names={name: descriptions.get(name, "") for name in labels.positions if from_names},
        )
        for labels, said in fields
    ]
    fits = fit_fields(
        [texts[row].strip() for row in rows],
        lessons,
        encoder=encoders,
        groups=[named[row] for row in rows],
        progress=progress,
    )
    if problem := fits[0].report.get("encoder_problem"):
        warnings.warn(f"Trained without an encoder, so less accurately. {problem}", stacklevel=3)
    if llm:
        progress("Trying the LLM on unsure rows", 1)
    classifiers = [
        _certified(fitted, lesson.settings, descriptions, llm, llm_server)
        for fitted, lesson in zip(fits, lessons, strict=True)
    ]
    parts = [
        download.Part(
            field=labels.field,
            settings={},
            descriptions=dict(descriptions),
            policy=classifier.policy.to_json(),
            llm=llm.to_json() if llm else None,
            report={**classifier.fitted.report, **classifier.policy.report},
        )
        for (labels, _), classifier in zip(fields, classifiers, strict=True)
    ]
    return Model(parts, classifiers, llm_server)


def _group_names(groups: Any, rows: int) -> list[str]:
    if groups is None:
        return [""] * rows
    if getattr(groups := as_pandas(groups), "shape", ())[1:] == (1,):
        groups = np.asarray(groups)[:, 0]
    names = ["" if is_missing(group) else name_of(group) for group in groups]
    if len(names) != rows:
        raise ValueError(f"There are {rows:,} texts but {len(names):,} groups.")
    return names


def _settings_for(labels: Labels, settings: Settings) -> Settings:
    """A label target holds in every field that has the label."""
    own = {name: x for name, x in settings.label_targets.items() if name in labels.positions}
    return replace(settings, several=labels.several, label_targets=own)


def _certified(
    fitted: Fitted,
    settings: Settings,
    descriptions: Mapping[str, str],
    llm: LLM | None,
    llm_server: str | None,
) -> Classifier:
    answers = None
    if llm:
        with asking(llm, llm_server) as ask:
            answers = try_llm(fitted, settings, descriptions, ask)
    return Classifier(fitted, make_policy(fitted, settings, answers), descriptions)
