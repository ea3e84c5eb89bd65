"""What a user can ask of a model."""

from dataclasses import dataclass

from shortlist.classifiers.errors import TrainingError
from shortlist.classifiers.presets import PRESETS

LLM_POLICIES = ("auto", "always", "never")


@dataclass(frozen=True)
class Settings:
    preset: str = "auto"
    target_accuracy: float = 0.95
    target_coverage: float | None = None  # None: the preset's
    llm_policy: str | None = None  # None: the preset's
    per_class: bool = False
    seed: int = 42

    def __post_init__(self) -> None:
        if self.preset not in PRESETS:
            raise TrainingError(f"preset must be one of {', '.join(PRESETS)}.")
        if self.llm_policy not in (None, *LLM_POLICIES):
            raise TrainingError(f"llm_policy must be one of {', '.join(LLM_POLICIES)}.")
        if not 0 < self.target_accuracy < 1:
            raise TrainingError("target_accuracy must lie between 0 and 1, such as 0.95.")
        if self.target_coverage is not None and not 0 < self.target_coverage < 1:
            raise TrainingError("target_coverage must lie between 0 and 1, such as 0.95.")
        if self.seed < 0:
            raise TrainingError("seed must not be negative.")

    @property
    def effective_llm_policy(self) -> str:
        return self.llm_policy or PRESETS[self.preset].default_llm_policy
