"""The presets by name. Importing them loads nothing heavy."""

from shortlist.classifiers.presets.auto import AUTO
from shortlist.classifiers.presets.papers import CICLE, META_SEL
from shortlist.classifiers.presets.preset import Preset

PRESETS: dict[str, Preset] = {preset.name: preset for preset in (AUTO, CICLE, META_SEL)}

__all__ = ["PRESETS", "Preset"]
