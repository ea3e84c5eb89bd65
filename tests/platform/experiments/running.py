"""Small experiments, run by the real job code."""

from shortlist.platform.experiments.grids import Grid
from shortlist.platform.experiments.operations import create_experiment
from tests.fixtures import finish


def small_experiment(owner, project, dataset, test=None, status="succeeded", **grid):
    grid = Grid(**{"methods": ["cicle", "meta-sel"], "test_size": 10} | grid)
    return finish(create_experiment(owner, project, dataset, test, grid), status)
