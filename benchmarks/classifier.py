"""Every classifier benchmark in turn. Each can also be run by itself."""

from pathlib import Path

from benchmarks import (
    accuracy,
    corpus,
    habits,
    llm_trial,
    promise,
    review_loop,
    speed,
    training_scale,
)


def main() -> None:
    parser = corpus.parser(__doc__)
    parser.add_argument(
        "--baseline-python",
        type=Path,
        help="a Python with sentence-transformers; adds the benchmarks of speed and scale",
    )
    arguments = parser.parse_args()
    if arguments.baseline_python:
        speed.run(arguments.data, arguments.baseline_python)
        training_scale.run(arguments.data)
    for benchmark in (accuracy, promise, llm_trial, review_loop):
        benchmark.run(arguments.data)
    habits.run()


if __name__ == "__main__":
    main()
