"""The order of an experiment's work.

A cell's method chooses what to ask for every test row, the LLM answers, and the cell is scored.
"""

from collections import defaultdict

from shortlist.classifiers.presets.variants import CONSULT_THE_LLM, ENCODE
from shortlist.platform.experiments.answering import answer_questions, score_cell
from shortlist.platform.experiments.choosing import choose, fit_auto
from shortlist.platform.experiments.grids import Grid
from shortlist.platform.experiments.splits import make_split
from shortlist.platform.llm import llm_calls, slots
from shortlist.platform.models import Cell, Experiment, Split
from shortlist.platform.work import Lease, Step


def plan(experiment: Experiment) -> list[Step]:
    if experiment.grid["llms"] and not experiment.llms:
        return [Step(find_llms, queue="llm")]
    if not Split.objects.filter(experiment=experiment).exists():
        experiment.begin_stage("Choosing the rows")
        return [Step(make_split)]
    cells = list(experiment.cells.filter(metrics={}))
    if not cells:
        return []
    first = cells[0]
    stage = f"Asking {first.llm}"[:200] if first.llm else "Comparing the methods"
    if experiment.stage != stage:
        experiment.begin_stage(stage)
    if first.llm:
        # One LLM at a time, so that Ollama does not swap models. One size and seed at a time, so
        # that results appear early and few questions wait in the database.
        wave = (first.llm, first.train_size, first.seed)
        cells = [cell for cell in cells if (cell.llm, cell.train_size, cell.seed) == wave]
    steps = _choosing_steps([cell for cell in cells if not cell.facts])
    for cell in cells:
        if cell.facts:
            steps += _answering_steps(experiment, cell)
    return steps


def find_llms(experiment: Experiment, lease: Lease) -> None:
    grid = Grid(**experiment.grid)
    llms = {name: slots.describe(name, grid.thinking).to_json() for name in grid.llms}
    with lease.commit():
        experiment.store(llms=llms)


def _choosing_steps(cells: list[Cell]) -> list[Step]:
    steps = []
    # Cells on the same training rows share their TF-IDF and base classifier.
    together = defaultdict(list)
    for cell in cells:
        method = cell.variant.method
        if cell.llm and method == "auto" and not cell.file:
            steps.append(Step(fit_auto, {"cell_id": cell.pk}))
        elif cell.llm and method in CONSULT_THE_LLM:
            steps.append(Step(choose, {"cell_ids": [cell.pk]}, queue="llm"))
        else:
            encodes = method in ENCODE
            together[encodes, cell.train_size, cell.seed].append(cell.pk)
    return [Step(choose, {"cell_ids": ids}) for _, ids in sorted(together.items())] + steps


def _answering_steps(experiment: Experiment, cell: Cell) -> list[Step]:
    waiting = list(
        cell.predictions.filter(question__isnull=False).values_list("position", flat=True)
    )
    if not waiting:
        return [Step(score_cell, {"cell_id": cell.pk})]
    size = llm_calls.calls_a_job(experiment.project_id, experiment.llms[cell.llm]["digest"])
    if experiment.grid.get("thinking"):  # Earlier calls to these weights say nothing of its pace.
        size = 1
    return [
        Step(answer_questions, {"cell_id": cell.pk, "positions": waiting[at : at + size]}, "llm")
        for at in range(0, len(waiting), size)
    ]
