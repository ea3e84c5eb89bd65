"""What a team leaves with if it stops labelling early: the figure on the screen, and the model."""

from collections.abc import Sequence
from pathlib import Path
from time import perf_counter

import numpy as np

from benchmarks import corpus
from benchmarks.corpus import accepted, header, row, without_llm
from benchmarks.labelling_team import ENCODERS, File, Team, file_of, rows_of
from shortlist.classifiers import Checked, Decision, Encoders, Settings, fit
from shortlist.classifiers.labelling import Guesses

STOPS = (100, 300, 1000)
ON_THE_WAY = (40, 100, 200, 300, 650, 1000)


def estimates(data: Path, datasets: Sequence[str], seeds: range) -> None:
    """Each seed labels other rows. To save time, it keeps its first encoder."""
    columns = "Covered", "Range", "Right", "Estimate less truth", "Gain: foretold / true"
    header("The estimate", "Dataset", "Answers", *columns)
    for name in datasets:
        found = np.array([_estimates(file_of(data, name, seed)) for seed in seeds])
        for stop, own in zip(STOPS, found.swapaxes(0, 1), strict=True):
            truth, estimate, low, high, foretold, gain = own.T
            row(
                name,
                f"{stop:,}",
                f"{np.mean((low <= truth) & (truth <= high)):.1%}",
                f"±{50 * np.mean(high - low):.1f}",
                f"{truth.mean():.1%}",
                f"{100 * np.mean(estimate - truth):+.1f}",
                f"{100 * np.nanmean(foretold):.1f} / {100 * gain.mean():.1f}"
                if stop == 100
                else "",
            )


def _estimates(file: File) -> list[list[float]]:
    team, seen = Team(file, file.truths.tolist(), rereads=False), {}
    guesses = team.guess()
    for answers in ON_THE_WAY:
        # One fit asks about no more than 500 texts.
        team.answer(guesses, answers - len(team.answers))
        seen[answers] = team.accuracy(guesses := team.guess()), guesses

    def figures(truth: float, guesses: Guesses) -> list[float]:
        assert guesses.accuracy is not None
        foretold = guesses.outlook.get("accuracy_then", np.nan) - guesses.accuracy.estimate
        return [truth, *guesses.accuracy, foretold, seen[200][0] - seen[100][0]]

    return [figures(*seen[stop]) for stop in STOPS]


def models(data: Path, datasets: Sequence[str], seeds: range, stops: Sequence[int]) -> None:
    columns = "The file's unanswered texts", "The model on the test rows", "Its confidence"
    header("The model", "Dataset", "Answers", *columns, "Accepted", "Seconds")
    for name in datasets:
        found = [_models(data, name, seed, stops) for seed in seeds]
        for stop, (*shares, seconds) in zip(stops, np.mean(found, axis=0), strict=True):
            row(name, stop, *(f"{share:.1%}" for share in shares), f"{seconds:.0f}")


def _models(data: Path, name: str, seed: int, stops: Sequence[int]) -> list[list[float]]:
    file, (test, _) = file_of(data, name, seed), rows_of(data / name.split(":")[0] / "test.csv")
    team, found = Team(file, file.truths.tolist()), []
    while True:
        guesses, count = team.guess(), len(team.answers)
        if count in stops:
            start = perf_counter()
            fitted = fit(
                [],
                [],
                Settings(several=file.several),
                encoder=Encoders.only(ENCODERS.load(team.file.reading.encoder)),
                decisions=[Decision(file.texts[at], said) for at, said in team.answers.items()],
                unlabelled=file.texts,
                names=dict.fromkeys(file.labels, ""),
                checks=[Checked(file.texts[at], said) for at, said in team.checks.items()],
            )
            seconds, predictions = perf_counter() - start, without_llm(fitted).predict(test.texts)
            right = [
                x.label == truth for x, truth in zip(guesses.proposals, team.said, strict=True)
            ]
            shares = (
                np.delete(right, list(team.answers)),
                test.right(predictions),
                [each.confidence for each in predictions],
                accepted(predictions),
            )
            found.append([*(float(np.mean(each)) for each in shares), seconds])
        if count >= max(stops):
            return found
        team.answer(guesses, 10 if count < 100 else 50)


if __name__ == "__main__":
    parser = corpus.parser(__doc__)
    parser.add_argument("what", choices=["estimates", "models"])
    parser.add_argument("--datasets", nargs="+")
    parser.add_argument("--seeds", type=int)
    parser.add_argument("--stops", nargs="+", type=int, default=[0, 100])
    given = parser.parse_args()
    if given.what == "estimates":
        files = given.datasets or ("ag_news:2500", "airline_tweets:2500")
        estimates(given.data, files, range(given.seeds or 200))
    else:
        models(given.data, given.datasets or ["banking77"], range(given.seeds or 3), given.stops)
