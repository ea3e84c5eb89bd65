"""The presets by name. Importing them loads nothing heavy."""

from shortlist.classifiers.presets.preset import AUTO, CICLE, META_SEL, Preset

PRESETS: dict[str, Preset] = {preset.name: preset for preset in (AUTO, CICLE, META_SEL)}

__all__ = ["PRESETS", "Preset"]
