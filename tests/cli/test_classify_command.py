"""`shortlist classify` against a real `shortlist up`."""

import json
import re

import pytest

from shortlist.local.processes import free_port
from tests.platform.datasets.forms import as_csv, as_xlsx
from tests.platform.datasets.test_exports import sheet_rows
from tests.system.stack import Up, sample, shortlist


def table(rows):
    return [list(rows[0]), *(list(row.values()) for row in rows)]


@pytest.fixture(scope="module")
def up(tmp_path_factory):
    with Up(tmp_path_factory.mktemp("classify"), "--cpu-workers=1") as server:
        yield server


def error_of(result):
    assert (result.returncode, result.stdout) == (1, "")
    [line] = result.stderr.splitlines()
    return line


def test_train_classify_and_reuse_the_model(up, tmp_path):
    train, new, out = tmp_path / "train.csv", tmp_path / "new.xlsx", tmp_path / "out.xlsx"
    train.write_text(as_csv(table(sample("train.csv", 100))), encoding="utf-8")
    tickets = table(sample("new.csv", 20))
    new.write_bytes(as_xlsx({"Tickets": tickets}))

    result = up.run("classify", "--train", train, new, "-o", out, "--preset", "cicle")
    assert result.returncode == 0, result.stderr
    assert result.stdout.startswith(f"Wrote 20 rows to {out}.")
    assert "Accuracy" not in result.stdout
    rows = sheet_rows(out.read_bytes())
    assert [row[:3] for row in rows] == tickets
    assert {row[3] for row in rows[1:]} <= {row["label"] for row in sample("train.csv", 100)}

    model = re.search(r"--model (\d+)", result.stdout)[1]
    test, out = tmp_path / "test.xlsx", tmp_path / "out.jsonl"
    labelled = table(sample("test.csv", 30))
    test.write_bytes(as_xlsx({"March": labelled[:2], "April": labelled}))
    api = up.api()
    remote = {"SHORTLIST_HOME": str(tmp_path / "elsewhere"), "SHORTLIST_TOKEN": api.token}
    command = ("classify", "--server", up.url, "--model", model, test, "-o", out)
    line = error_of(shortlist(*command, environment=remote))
    assert line.endswith("“March”, “April”. Use --input-option sheet=VALUE.")
    assert not out.exists()
    kept = api.get(f"projects/{api.get(f'models/{model}/')['project']}/datasets/")["results"]
    assert [dataset["name"] for dataset in kept] == ["new.xlsx", "train.csv"]

    result = shortlist(*command, "--input-option", "sheet=April", environment=remote)
    answers = [json.loads(line) for line in out.read_text(encoding="utf-8").splitlines()]
    accuracy = sum(row["label"] == row["predicted_label"] for row in answers) / 30
    assert f"Accuracy: {accuracy:.1%} on 30 labelled rows" in result.stdout
    assert [token["name"] for token in api.get("tokens/")["results"]] == ["command line"]

    wrong_token = remote | {"SHORTLIST_TOKEN": "sl_wrong"}
    assert "refused the token" in error_of(shortlist(*command, environment=wrong_token))


def test_mistakes_are_one_line(tmp_path):
    file = tmp_path / "rows.csv"
    file.write_text("text\nhello\n")

    def error(*arguments, token=""):
        environment = {"SHORTLIST_HOME": str(tmp_path / "home"), "SHORTLIST_TOKEN": token}
        nobody = f"--server=http://127.0.0.1:{free_port()}"
        return error_of(shortlist("classify", file, nobody, *arguments, environment=environment))

    out = tmp_path / "out.csv"
    assert "either --train" in error("-o", out)
    assert "no file" in error("--train", tmp_path / "missing.csv", "-o", out)
    assert "is an input" in error("--model=1", "-o", file)
    assert "SHORTLIST_TOKEN" in error("--model=1", "-o", out)
    assert "shortlist up" in error("--model=1", "-o", out, token="sl_any")


def test_names_alone_label_a_file(up, tmp_path):
    file, out = tmp_path / "raw.csv", tmp_path / "out.jsonl"
    rows = [row for row in sample("train.csv", None) if row["label"] in ("Invoice", "Sign-in")][:80]
    file.write_text(as_csv(table([{"text": row["text"]} for row in rows])), encoding="utf-8")
    assert "at least twice" in error_of(up.run("classify", file, "-o", out, "--label", "Invoice"))
    result = up.run("classify", file, "-o", out, "--label", "Invoice", "--label", "Sign-in")
    assert "Nobody has checked" in result.stdout, result.stderr
    given = [json.loads(line)["final_label"] for line in out.read_text("utf-8").splitlines()]
    assert sum(label == row["label"] for label, row in zip(given, rows, strict=True)) > 60
