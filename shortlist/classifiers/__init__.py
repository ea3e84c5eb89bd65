"""Shortlist's classifiers, in plain Python. docs/classifier.md explains them.

fitted = fit(texts, labels, Settings(), encoder=Encoders())
classifier = Classifier(fitted, make_policy(fitted, Settings(), answers=None))
classifier.predict(["Where is my card?"])
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from shortlist.classifiers.decision import Decision
from shortlist.classifiers.encoders import DEFAULT_ENCODER, Encoder, load_encoder
from shortlist.classifiers.encoders.candidates import DEFAULT_ENCODERS, Encoders
from shortlist.classifiers.errors import EncoderUnavailable, ModelFileError, TrainingError
from shortlist.classifiers.prediction import REVIEW_REASONS, Prediction
from shortlist.classifiers.presets import PRESETS, Preset
from shortlist.classifiers.settings import EFFORTS, LLM_POLICIES, Settings
from shortlist.classifiers.tags.sets import is_tags, join_tags, split_tags
from shortlist.classifiers.texts import text_key

if TYPE_CHECKING:
    from shortlist.classifiers.classifier import Classifier
    from shortlist.classifiers.explaining import Explanation
    from shortlist.classifiers.fields import FieldRows, fit_fields, predict_fields
    from shortlist.classifiers.fitted import Fitted
    from shortlist.classifiers.llm.trial import MAX_TRIAL_CALLS, try_llm
    from shortlist.classifiers.policy import Policy
    from shortlist.classifiers.promise.certification import make_policy
    from shortlist.classifiers.reading import clean
    from shortlist.classifiers.tags.figures import tag_figures
    from shortlist.classifiers.training import fit

__all__ = [
    "DEFAULT_ENCODER",
    "DEFAULT_ENCODERS",
    "EFFORTS",
    "LLM_POLICIES",
    "MAX_TRIAL_CALLS",
    "PRESETS",
    "REVIEW_REASONS",
    "Classifier",
    "Decision",
    "Encoder",
    "EncoderUnavailable",
    "Encoders",
    "Explanation",
    "FieldRows",
    "Fitted",
    "ModelFileError",
    "Policy",
    "Prediction",
    "Preset",
    "Settings",
    "TrainingError",
    "clean",
    "fit",
    "fit_fields",
    "is_tags",
    "join_tags",
    "load_encoder",
    "make_policy",
    "predict_fields",
    "split_tags",
    "tag_figures",
    "text_key",
    "try_llm",
]

# These bring in SciPy and scikit-learn, which take over a second, so they load on first use.
_MODULES = {
    "MAX_TRIAL_CALLS": "llm.trial",
    "Classifier": "classifier",
    "Explanation": "explaining",
    "FieldRows": "fields",
    "Fitted": "fitted",
    "Policy": "policy",
    "clean": "reading",
    "fit": "training",
    "fit_fields": "fields",
    "predict_fields": "fields",
    "make_policy": "promise.certification",
    "tag_figures": "tags.figures",
    "try_llm": "llm.trial",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
