"""100 BANKING77 test rows through `shortlist up` and a real Ollama, under each preset.

python -m benchmarks.real_llm DATA hf:HuggingFaceTB/SmolLM2-135M-Instruct [--only auto]
"""

import random
import tempfile
from pathlib import Path

from benchmarks import corpus
from benchmarks.corpus import header, read, row
from benchmarks.served import upload, wait
from tests.system.stack import Up

ROWS = 100
MODELS = {
    "auto": {},
    "always": {"llm_policy": "always"},
    "cicle": {"preset": "cicle"},
    "meta-sel": {"preset": "meta-sel"},
}


def main() -> None:
    parser = corpus.parser(__doc__)
    parser.add_argument("llm")
    parser.add_argument("--only", nargs="+", choices=MODELS, default=MODELS)
    arguments = parser.parse_args()
    folder = arguments.data / "banking77"
    test = read(folder / "test.csv")
    test = test.take(random.Random(42).sample(range(len(test)), ROWS))
    records = [
        {"text": text, "label": label} for text, label in zip(test.texts, test.labels, strict=True)
    ]
    defaults = {"SHORTLIST_ENCODER": "", "SHORTLIST_LEASE_SECONDS": ""}

    with (
        tempfile.TemporaryDirectory() as name,
        Up(Path(name), f"--llm={arguments.llm}", **defaults) as up,
    ):
        api = up.api()
        project = api.project("Real LLM")
        train, rows = (
            upload(api, project, folder / "train.csv"),
            wait(api, api.upload(project, records)),
        )
        header(
            f"{ROWS} rows",
            "Model",
            "Base accuracy",
            "Final accuracy",
            "Calls",
            "Fallbacks",
            "Trial",
        )
        for case in arguments.only:
            model = wait(api, api.train(project, train, **MODELS[case]))
            run = wait(api, api.run(project, model, rows))
            answers, state = api.export(run), api.get(run)
            assert [each["text"] for each in answers] == test.texts
            assert {each["predicted_label"] for each in answers} <= set(api.get(train)["labels"])
            if case == "cicle":
                assert state["llm_calls"] == sum(len(each["shortlist"]) > 1 for each in answers)
            row(
                case,
                *(f"{state['metrics'][name]:.0%}" for name in ("base_accuracy", "accuracy")),
                state["llm_calls"],
                state["metrics"]["routes"]["fallback"],
                api.get(model)["report"]["trial"] or "",
            )


if __name__ == "__main__":
    main()
