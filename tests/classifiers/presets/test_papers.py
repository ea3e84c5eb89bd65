from shortlist.classifiers import (
    PRESETS,
    Settings,
    fit,
)
from tests.classifiers.rows import sample, synthetic, without_llm


def test_the_papers_presets_mark_all_but_single_label_shortlists():
    fitted, texts = fit(*synthetic(600), Settings("cicle")), synthetic(300, seed=1)[0]
    wide, tight = without_llm(fitted), without_llm(fitted, target_coverage=0.5)

    predictions = wide.predict(texts) + tight.predict(texts)

    assert wide.policy.promised_accuracy is None
    assert {(min(len(each.shortlist), 2), each.review_reason) for each in predictions} == {
        (0, "empty_shortlist"),
        (1, ""),
        (2, "several_labels"),
    }
    assert all(each.label == next(iter(each.probabilities)) for each in predictions)


def test_per_class_calibration_names_the_labels_too_thin_for_it():
    texts, labels = synthetic(800)
    fitted = fit(texts, ["thin"] * 20 + labels[20:], Settings("cicle"))

    classifier = without_llm(fitted, per_class=True)

    assert classifier.policy.report["shortlists"]["always_shortlisted"] == ["thin"]
    assert all("thin" in each.shortlist for each in classifier.predict(texts[:50]))


def test_a_preset_says_how_it_uses_an_llm_and_an_encoder(encoder):
    for name, preset in PRESETS.items():
        fitted = fit(*(column[:40] for column in sample("train")), Settings(name), encoder=encoder)

        assert (fitted.encoder is not None) == preset.uses_encoder == (name == "auto")
        assert without_llm(fitted).policy.report["llm"]["policy"] == preset.default_llm_policy
