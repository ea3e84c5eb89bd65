"""What an experiment will cost, before it starts."""

import time
from dataclasses import dataclass
from statistics import fmean

from shortlist import classifiers
from shortlist.classifiers.llm import LLM, Example, Question, build_prompt, estimate_tokens
from shortlist.classifiers.presets.variants import (
    EXAMPLES_PER_LABEL,
    LEARNERS,
    PER_CLASS_BASELINES,
    Variant,
)
from shortlist.platform.datasets.rows import sample_rows
from shortlist.platform.errors import InputError
from shortlist.platform.experiments.grids import Grid
from shortlist.platform.experiments.operations import check_experiment
from shortlist.platform.experiments.splits import expected_rows
from shortlist.platform.llm import llm_calls, servers, slots
from shortlist.platform.models import Dataset, Project, User
from shortlist.platform.work import WaitingError

SAMPLE_ROWS = 100
PROBE_SECONDS = 25
# Rough, as the whole estimate is: writing a token takes about as long as reading ten.
REPLY_WEIGHT = 10
LABEL_REPLY_TOKENS = 10
REASONING_REPLY_TOKENS = 80
SHORTLIST_LABELS = 4


@dataclass(frozen=True)
class Estimate:
    cells: int
    train_rows: int
    test_rows: int
    # At most: cicle and auto skip sure rows, and an answer that the project has is reused.
    llm_calls: int
    llm_seconds: float | None  # None if an LLM could not be timed; `problem` says why
    problem: str = ""


def estimate_experiment(
    user: User,
    project: Project,
    train: Dataset,
    test: Dataset | None,
    grid: Grid,
    field_name: str = "",
) -> Estimate:
    """An LLM that the project has never used is timed on one question."""
    test = test or train
    field = check_experiment(user, project, train, test, grid, field_name)
    train_rows, test_rows = expected_rows(train, test, field, grid)
    runs = [(v, size) for v in grid.variants() for size in grid.sizes_within(train_rows)]
    runs *= len(grid.seeds)
    if not grid.llms:
        return Estimate(len(runs), train_rows, test_rows, llm_calls=0, llm_seconds=0.0)

    texts = list(sample_rows(train, SAMPLE_ROWS).values_list("text", flat=True))
    labels = list(train.label_counts)
    calls = [_calls(variant, size, test_rows) for variant, size in runs]
    text_tokens, label_tokens = fmean(map(estimate_tokens, texts)), _label_tokens(labels)
    # Only its length matters, so the examples need not have their own labels.
    examples = tuple(Example(text[:500], labels[0], 0) for text in texts[1:6])
    probe = Question(texts[0][:500], tuple(labels[:20]), examples, "meta-sel")
    deadline = time.monotonic() + PROBE_SECONDS
    seconds, problem = 0.0, ""
    for name in grid.llms:
        try:
            llm = slots.describe(name, grid.thinking)
            if grid.thinking:
                # Thinking dwarfs the rest of a call, and Ollama does not count its tokens.
                timed = llm_calls.ask(
                    project.pk, llm, probe, lambda: None, deadline, is_shown=False
                )
                seconds += timed.seconds * sum(calls)
                continue
            pace = _pace(project, llm, probe, deadline)
        except WaitingError as outage:
            problem = f"{name} could not be timed. {outage}"
            break
        except InputError as refusal:
            raise InputError(str(refusal), "llms") from refusal
        seconds += pace * sum(
            count * _work(variant, len(labels), text_tokens, label_tokens, llm.num_ctx)
            for count, (variant, _) in zip(calls, runs, strict=True)
        )
    return Estimate(
        cells=len(runs) * len(grid.llms),
        train_rows=train_rows,
        test_rows=test_rows,
        llm_calls=sum(calls) * len(grid.llms),
        llm_seconds=None if problem else seconds / servers.total_slots(),
        problem=problem,
    )


def _calls(variant: Variant, train_size: int, test_rows: int) -> int:
    if variant.method == "base":
        return 0
    if variant.method in LEARNERS and not variant.online:
        return test_rows + min(variant.learning_rows, train_size)
    if variant.method == "auto":
        return test_rows + classifiers.MAX_TRIAL_CALLS
    return test_rows + (variant.k if variant.method == "few-shot-cot" else 0)


def _label_tokens(labels: list[str]) -> float:
    return fmean(estimate_tokens(f'"{label}", ') for label in labels)


def _work(
    variant: Variant, labels: int, text_tokens: float, label_tokens: float, context: int
) -> float:
    """The tokens of a typical call, with those of the reply weighted."""
    examples = 0 if variant.method == "zero-shot-cot" else variant.k
    if variant.method in ("cicle", "auto") and not variant.per_class:
        labels = min(labels, SHORTLIST_LABELS)
    if variant.method in ("cicle", "auto", *PER_CLASS_BASELINES):
        examples = EXAMPLES_PER_LABEL * labels
    instructions = estimate_tokens(build_prompt(Question("", (), (), "cicle")))
    prompt = instructions + (labels + examples) * label_tokens + (examples + 1) * text_tokens
    reply = REASONING_REPLY_TOKENS if variant.method.endswith("-cot") else LABEL_REPLY_TOKENS
    return min(prompt, context) + REPLY_WEIGHT * reply


def _pace(project: Project, llm: LLM, probe: Question, deadline: float) -> float:
    """The LLM's seconds for each weighted token."""
    timed = project.llm_calls.filter(digest=llm.digest, prompt_tokens__gt=0).order_by("key")
    if not timed.exists():
        llm_calls.ask(project.pk, llm, probe, lambda: None, deadline, is_shown=False)
    calls = list(timed.values_list("seconds", "prompt_tokens", "reply_tokens")[:200])
    if not calls:
        raise WaitingError("Its server reports no token counts.")
    work = sum(prompt + REPLY_WEIGHT * reply for _, prompt, reply in calls)
    return sum(seconds for seconds, _, _ in calls) / work
