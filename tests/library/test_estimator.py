"""`ShortlistClassifier` as scikit-learn and pandas use it."""

import os
import pickle
import subprocess
import sys
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.base import clone, is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, KFold, cross_val_predict, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils import estimator_checks

from shortlist import ShortlistClassifier
from shortlist.classifiers import EncoderUnavailable, split_tags
from shortlist.classifiers.data.spelling import label_key, label_names
from shortlist.classifiers.llm import LLMRefused, Outage
from shortlist.library import encoders
from shortlist.library.labels import read_labels
from shortlist.library.llm import find_llm
from tests.classifiers.rows import synthetic
from tests.platform.datasets.forms import as_csv, read
from tests.stand_in import STAND_IN_EMBEDDER, STAND_IN_LLM, CompatibleStandIn, StandIn, knows

pytestmark = pytest.mark.filterwarnings("ignore:.*-1 was taken")  # NUMBERS has it as a label.
TEXTS, LABELS = synthetic(90, labels=3, signal=0.9)
NUMBERS = [{"0": 10, "1": 9, "2": -1}[label[-1]] for label in LABELS]  # not in the order of names


def quick(**parameters):
    return ShortlistClassifier(**{"encoder": "none", "preset": "cicle"} | parameters)


def test_importing_loads_and_makes_nothing(tmp_path):
    program = """
import sys, shortlist
assert not {"numpy", "httpx"} & set(sys.modules)
shortlist.Client
assert not {"pandas", "sklearn"} & set(sys.modules)
from shortlist import *
assert not {"django", "celery"} & set(sys.modules)
"""
    folders = {"SHORTLIST_HOME": str(tmp_path / "home"), "HOME": str(tmp_path)}
    subprocess.run([sys.executable, "-c", program], env=os.environ | folders, check=True)
    assert not any(tmp_path.iterdir())


def test_it_keeps_scikit_learns_conventions():
    estimator = quick(label_targets={"a": {"recall": 0.9}})
    for check in (
        "no_attributes_set_in_init",
        "get_params_invariance",
        "set_params",
        "valid_tag_types",
    ):
        getattr(estimator_checks, f"check_{check}")("ShortlistClassifier", estimator)
    assert is_classifier(estimator)
    assert clone(estimator).get_params() == estimator.get_params()
    assert not hasattr(estimator, "promise_")
    for method in (estimator.predict, estimator.predict_proba, estimator.classify):
        with pytest.raises(NotFittedError):
            method(TEXTS)


def test_searches_and_scores():
    pipeline = make_pipeline(FunctionTransformer(lambda table: table[["text"]]), quick())
    table = pd.DataFrame({"text": TEXTS, "other": 0}, index=np.arange(90)[::-1] // 2)
    grid = {"shortlistclassifier__seed": np.arange(2)}
    search = GridSearchCV(pipeline, grid, cv=2, error_score="raise").fit(table, LABELS)
    assert search.best_score_ > 0.9
    losses = cross_val_score(quick(), TEXTS, NUMBERS, cv=2, scoring="neg_log_loss")
    assert (losses > -np.log(3) + 0.1).all()
    probabilities = cross_val_predict(quick(), TEXTS, LABELS, cv=2, method="predict_proba")
    assert (np.unique(LABELS)[probabilities.argmax(axis=1)] == LABELS).mean() > 0.9


@pytest.mark.parametrize(
    ("labels", "dtype"),
    [
        (LABELS, object),
        (np.array(NUMBERS, np.int8), np.int8),
        ([None, *NUMBERS[1:]], np.int64),
        (pd.Series([None, *NUMBERS[1:]], dtype="Int32"), np.int32),
        (pd.Series([None, *NUMBERS[1:]]), np.float64),
        (pd.DataFrame({"urgent": np.array(NUMBERS) > 9}), bool),
        (pd.Series(NUMBERS).astype(kinds := pd.CategoricalDtype([10, 9, 5, -1])), kinds),
    ],
)
def test_labels_come_back_in_their_type(labels, dtype):
    fitted = quick().fit(np.array(TEXTS), labels)
    predicted, truths = fitted.predict(iter(TEXTS)), np.ravel(labels)
    assert predicted.dtype == dtype
    assert (np.asarray(predicted) == truths)[1:].mean() > 0.9
    assert fitted.classes_.tolist() == sorted(set(truths[1:]))
    probabilities = fitted.predict_proba(TEXTS)
    assert probabilities.sum(axis=1) == pytest.approx(1)
    assert (fitted.classes_[probabilities.argmax(axis=1)] == np.asarray(predicted)).all()
    assert fitted.score(TEXTS, labels) > 0.9


def test_the_table_follows_the_index_and_survives_pickling():
    texts, labels = synthetic(400, labels=3, signal=0.6)
    fitted = quick(preset="auto", target_accuracy=0.8).fit(texts, labels, groups=range(400))
    new = pd.Series([*TEXTS[:8], "", "zz\0 \ud800"], index=list("aabcdefghi"))

    table = fitted.classify(new)

    assert table.index.equals(new.index)
    assert fitted.promise_["certified"]
    assert table["needs_review"].tolist()[-2:] == [True, True]
    assert not table["needs_review"].all()
    assert table["predicted_label"].tolist() == fitted.predict(new).tolist()
    assert table["confidence"].to_numpy() == pytest.approx(
        fitted.predict_proba(new).max(1), abs=1e-5
    )
    again = pickle.loads(pickle.dumps(fitted))
    assert again.classify(new).equals(table)
    assert again.promise_ == fitted.promise_
    assert (len(fitted.classify([])), fitted.predict_proba([]).shape) == (0, (0, 3))


def test_tags_as_lists_or_as_a_matrix():
    tags = [{10: [10, 9], 9: [9], -1: []}[number] for number in NUMBERS]
    fitted = quick(preset="auto").fit(TEXTS, [None, *tags[1:]])
    assert fitted.classes_.tolist() == [9, 10]
    assert np.mean([x == sorted(y) for x, y in zip(fitted.predict(TEXTS), tags, strict=True)]) > 0.9
    assert fitted.score(TEXTS, tags) > 0.9

    matrix = np.array([[10 in each, 9 in each, not each] for each in tags], dtype=int)
    scores = cross_val_score(quick(preset="auto"), TEXTS, matrix, cv=KFold(2), scoring="f1_micro")
    assert (scores > 0.8).all()


@pytest.mark.filterwarnings("ignore:.*several spellings")
@pytest.mark.parametrize(
    "cells",
    [
        ["Billing", "billing ", "BILLING.", "ｂｉｌｌｉｎｇ", "No", "No.", ""],
        ["1", "1.0", "2"],
        ["['a']", '["b"]', "a", "[]"],
        ["['a', 'b']", '["B "]', "['a' 'c']", "c", "[]", ""],
        ["[0, 1, 0]", "[1, 0, 0]", "[0, 0, 0]"],
        ["[0, 1]", "[2]"],
        ["[0, 10]", "[10, 20]"],
        ['[{"label": "a", "score": 0.9}, {"label": "b", "score": 0.1}]', "__label__b", "[Bug]"],
    ],
)
def test_strings_are_read_as_an_import_reads_them(cells):
    imported = read(as_csv([("text", "label"), *((f"row {n}", x) for n, x in enumerate(cells))]))
    names = label_names(imported.fields[0].spellings)

    [(labels, said)] = read_labels(cells, len(cells))

    assert labels.several == imported.fields[0].takes_several
    assert [x and sorted(map(label_key, split_tags(x))) for x in said] == [
        None if row is None else sorted(label_key(names[x]) for x in row) for row in imported.labels
    ]


def test_spellings_of_a_label_are_one_class_wherever_they_are_given():
    untidy = [label if row % 3 == 0 else f"{label.upper()} " for row, label in enumerate(LABELS)]
    with pytest.warns(UserWarning, match="'LABEL 0 ' as 'label 0'"):
        fitted = quick(preset="auto", label_targets={"Label 1": {"recall": 0.5}}).fit(TEXTS, untidy)
    assert fitted.classes_.tolist() == sorted(set(LABELS))
    assert fitted.score(TEXTS, untidy) == fitted.score(TEXTS, LABELS) > 0.9

    spaced = pd.Series([f"{label} " for label in LABELS], dtype="category")
    assert cross_val_score(quick(), TEXTS, spaced, cv=2, scoring="accuracy").min() > 0.9


def test_lists_in_strings_are_scored_as_tags():
    written = [{10: "['a', 'b']", 9: "['b']", -1: "[]"}[number] for number in NUMBERS]
    fitted = quick(preset="auto").fit(TEXTS, pd.Series(written, dtype="category"))
    assert fitted.classes_.tolist() == ["a", "b"]
    assert fitted.score(TEXTS, written) > 0.9
    row = NUMBERS.index(9)
    assert fitted.score([TEXTS[row]], ["B"]) == 1


@pytest.mark.parametrize(
    ("labels", "doubted"),
    [
        ([0, 1, 2, -1], "-1 was taken for a label.*None"),
        ([0.0, 1.0, -100.0], "-100 was taken"),
        (["a", "b", "-1"], "-1 was taken"),
        (["a", "b", "nan"], "nan was taken"),
        (["a", "b", "a|b"], "look like lists, such as 'a.b'"),
        (["a", "b", "[a, b]"], "look like lists"),
        ([-1, 1], None),
        ([-2, -1, 0, 1, 2], None),
        (["[0, 10]", "[10, 20]"], None),
        (["Fees, charges and limits", "Cards"], None),
    ],
)
def test_a_label_that_may_mean_something_else_is_kept_with_a_warning(labels, doubted):
    silence = warnings.catch_warnings(action="error")
    with pytest.warns(UserWarning, match=doubted) if doubted else silence:
        [(found, _)] = read_labels(labels, len(labels))
    assert found.classes.tolist() == sorted(labels)


def test_polars_is_read_as_pandas_is():
    numbers = [None, *(abs(number) for number in NUMBERS[1:])]
    table = pl.DataFrame({"text": TEXTS, "topic": LABELS, "size": numbers}).with_row_index()
    fitted = quick().fit(table.select("text"), table.select("size"), groups=table.select("index"))
    assert (fitted.fields_, fitted.predict(table["text"]).dtype) == (["size"], np.int64)
    assert fitted.score(table["text"], table["size"]) > 0.9

    def fields(labels):
        return [(len(each.classes), each.several) for each, _ in read_labels(labels, 90)]

    assert fields(table.select("topic", "size")) == [(3, False), (3, False)]
    assert fields(dummies := table["topic"].to_dummies()) == [(3, True)]
    assert fields(pl.Series([list(row) for row in dummies.rows()])) == [(3, True)]
    assert fields({"tags": pl.Series([[label] for label in LABELS])}) == [(3, True)]
    with pytest.raises(ValueError, match="Collect them first"):
        fields(table.lazy())


def test_several_fields():
    labels = pd.DataFrame({"topic": LABELS, "urgent": np.array(NUMBERS) > 9})
    labels.loc[:5, "topic"] = None
    fitted = quick(preset="auto").fit(TEXTS, labels)
    assert fitted.fields_ == [*fitted.promise_] == ["topic", "urgent"]
    assert fitted.predict(TEXTS)[-1].tolist() == labels.iloc[-1].tolist()
    assert [each.shape for each in fitted.predict_proba(TEXTS)] == [(90, 3), (90, 2)]
    assert fitted.classify(TEXTS)["urgent_predicted_label"].dtype == bool
    assert fitted.score(TEXTS, labels[["urgent", "topic"]]) > 0.9


@pytest.mark.parametrize(
    ("texts", "labels", "cause"),
    [
        ("one text", ["a"], "not one string"),
        (pd.Series(["a", None]), ["a", "b"], "position 1 is nan.*fillna"),
        (["a", 7], ["a", "b"], "position 1 is 7"),
        (pd.DataFrame({"a": ["a"], "b": ["b"]}), ["a"], "one column of raw texts"),
        (sparse.eye(2).tocsr(), ["a", "b"], "one column of raw texts"),
        (["a", "b"], None, "y is None"),
        (["a", "b"], "ab", "one label for each text"),
        (["a", "b"], ["a"], "2 texts but 1 labels"),
        (["a", "b"], [1, "1"], "numbers and strings"),
        (["a", "b"], [0.5, 1.5], "continuous"),
        (["a", "b"], [["a"], "b"], "both lists"),
        (["a", "b"], [None, " "], "No row has a label"),
        (["a", "b"], [-1, -1], "each is -1"),
        (["a", "b"], ["a", -1], "unlabelled row takes None"),
        (["a", "b"], ["a", "[[1]]"], "position 1 has .* neither a name nor a list"),
        (["a", "b"], ["a", "a"], "at least one other label"),
        (["", " "], ["a", "b"], "Every text is empty"),
    ],
)
def test_bad_rows_are_named(texts, labels, cause):
    with pytest.raises(ValueError, match=cause):
        quick().fit(texts, labels)


def test_bad_parameters_are_named(tmp_path):
    with pytest.raises(ValueError, match="between 0 and 1"):
        quick(target_accuracy=95).fit(TEXTS, LABELS)
    with pytest.raises(ValueError, match="names “7”"):
        quick(preset="auto", label_targets={7: {"recall": 0.9}}).fit(TEXTS, NUMBERS)
    with pytest.raises(EncoderUnavailable, match="must hold tokenizer"):
        quick(preset="auto", encoder=tmp_path).fit(TEXTS, LABELS)


def test_the_llm_settles_unsure_rows_and_no_answer_is_made_up(monkeypatch):
    monkeypatch.setattr("shortlist.library.llm.PAUSES_SECONDS", (0,))
    monkeypatch.setenv("SHORTLIST_LLM_TOKEN", "secret")
    texts, labels = synthetic(140, labels=3, signal=0.2)
    new = texts[100:]
    with StandIn(knows(dict(zip(texts, labels, strict=True)))) as server:
        fitted = quick(llm=STAND_IN_LLM, llm_server=server.url, descriptions={"label 0": "Zero"})
        table = fitted.fit(texts[:100], labels[:100]).classify(new * 2)[:40]
        asked = table["decided_by"] == "llm"
        assert server.calls == asked.sum() > 10
        assert server.headers["Authorization"] == "Bearer secret"
        assert any("Zero" in str(chat.request) for chat in server.answered)
        assert (table["predicted_label"] == labels[100:]).mean() > 0.85

        server.fault = "503"
        with pytest.raises(Outage):
            fitted.predict(new)
        server.fault = "changed-digest"
        with pytest.raises(LLMRefused, match="not the one"):
            fitted.predict(new)
    alone = fitted.set_params(llm=None).classify(new)
    assert (alone["review_reason"] == "llm_not_asked").equals(asked)


def test_an_address_that_ends_in_v1_is_an_openai_compatible_server():
    with CompatibleStandIn(knows(dict(zip(TEXTS, LABELS, strict=True)))) as server:
        fitted = quick(preset="meta-sel", llm=next(iter(server.models)), llm_server=server.url)
        assert fitted.fit(TEXTS[5:], LABELS[5:]).predict(TEXTS[:5]).tolist() == LABELS[:5]
        assert server.calls == 5


def test_every_server_may_serve_and_each_gets_only_its_own_token(monkeypatch):
    monkeypatch.setenv("SHORTLIST_LLM_TOKEN", "named")
    monkeypatch.setenv("SHORTLIST_OLLAMA_TOKEN", "listed")
    with StandIn() as first, StandIn() as second, CompatibleStandIn() as named:
        monkeypatch.setenv("OLLAMA_HOST", f"{first.url}, {second.url}")
        encoder = encoders.finder(None, named.url)(f"ollama:{STAND_IN_EMBEDDER}")
        encoder.encode(["late"] * 64)
        assert min(first.embedded, second.embedded) >= 32
        find_llm(STAND_IN_LLM, named.url)
        tokens = [each.headers["Authorization"] for each in (first, second, named)]
        assert tokens == ["Bearer listed", "Bearer listed", "Bearer named"]

        del first.models[STAND_IN_LLM]
        quick(preset="meta-sel", llm=STAND_IN_LLM).fit(TEXTS, LABELS).predict(["late"])
        assert (first.calls, second.calls) == (0, 1)


def test_it_starts_from_names_with_or_without_some_labels():
    texts = [f"{word} number {at}" for at in range(30) for word in ("invoice", "parcel")]
    named = ShortlistClassifier(encoder="none", labels=["invoice", "parcel", "fraud"])
    for given in (None, ["invoice", *[None] * 59]):
        fitted = clone(named).fit(texts, given)
        assert fitted.classes_.tolist() == ["fraud", "invoice", "parcel"]
        assert fitted.predict(["my parcel"]).tolist() == ["parcel"]
        assert fitted.classify(["my parcel"])["needs_review"].all()
    with pytest.raises(ValueError, match="“refund”, which is not among the labels"):
        named.fit(texts, ["refund", *[None] * 59])
    with pytest.raises(ValueError, match="at least two"):
        ShortlistClassifier(labels="invoice").fit(texts)
