from tests.classifiers.rows import synthetic, without_llm


def test_a_large_run_of_like_rows_raises_no_alarm(lexical):
    classifier = without_llm(lexical)

    for count in (5, 30, 10_000):
        assert not classifier.drift(classifier.predict(synthetic(count, seed=count)[0]))["drifted"]


def test_each_kind_of_drift_is_named(lexical):
    classifier = without_llm(lexical)
    texts, labels = synthetic(1000, seed=1)
    runs = {
        "Unfamiliar texts": texts[:850] + synthetic(150, alphabet="qrstuvwxyz")[0],
        "Lower confidence": synthetic(1000, signal=0.25)[0],
        "Mix of labels": [texts[row] for row in range(1000) if labels[row] < "label 2"],
    }

    for name, run in runs.items():
        drift = classifier.drift(classifier.predict(run))

        assert name in [check["name"] for check in drift["checks"] if check["drifted"]]
        assert "promise does not cover" in drift["message"]
