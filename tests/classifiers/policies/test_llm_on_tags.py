import json
import random

import numpy as np
import pytest

from shortlist.classifiers import (
    Classifier,
    Policy,
    Prediction,
    Settings,
    join_tags,
    make_policy,
    split_tags,
    try_llm,
)
from shortlist.classifiers.llm import LLM, Answer, Example, Question, build_prompt, chat
from shortlist.classifiers.llm.replies import Reply, check_reply
from shortlist.classifiers.llm.weighing import LLMUse, Weights
from tests.classifiers.rows import accuracy, without_llm
from tests.classifiers.tagged_rows import tagged

COVERED = 0.8 / (1 - 0.2 * 0.54)  # at which a set of 0.54 agrees with independent tags
QUESTION = Question("late", ("a", "b"), (Example("slow", join_tags("ab"), 1.0),), "tags")


def test_the_prompt_and_the_schema_ask_for_a_list():
    assert '"slow" => ["a", "b"]\n' in build_prompt(QUESTION)
    assert chat.reply_schema(QUESTION)["properties"]["labels"]["items"]["enum"] == ["a", "b"]
    many = Question("late", tuple(f"label {n}" for n in range(50)), (), "tags")
    assert chat.reply_budget(LLM("", ""), many) > len(json.dumps({"labels": many.candidates}))


@pytest.mark.parametrize(
    ("tags", "label"),
    [
        (["b", "a", "b"], join_tags("ab")),
        ([], join_tags([])),
        (["c"], None),
        ([[]], None),
        ("a", None),
    ],
)
def test_a_reply_may_name_only_candidates(tags, label):
    reply = Reply(json.dumps({"labels": tags}), "", "stop", 1, 1)
    given, problem = check_reply(QUESTION, reply)
    assert (given, bool(problem)) == (label, label is None)


def test_only_doubtful_tags_are_asked_about_with_examples_for_and_against(
    tag_model, new_tagged_rows
):
    classifier, texts = without_llm(tag_model, target_coverage=0.95), new_tagged_rows[0][:100]
    pairs = [
        pair for pair in zip(texts, classifier.predict(texts), strict=True) if pair[1].shortlist
    ]
    questions = classifier.questions(*zip(*pairs, strict=True))
    for question, (_, prediction) in zip(questions, pairs, strict=True):
        assert list(question.candidates) == prediction.shortlist
        shown = [split_tags(example.label) for example in question.examples]
        assert {tag for tags in shown for tag in tags} == set(prediction.shortlist)
        assert all(any(tag not in tags for tags in shown) for tag in prediction.shortlist)
    assert tag_model.meta_sel_weights["cosine"] > 0
    assert "intercept" in tag_model.meta_sel_weights


@pytest.mark.parametrize(
    ("weight", "vote", "tags", "confidence"),
    [
        (None, "c", "ac", 0.4 * 0.1),
        (3, "c", "a", (2 / 3) * 0.75),  # enough to overturn b, but not c
        (3, "b", "ab", (1.8 / 2.2) * (2.7 / 2.8)),
    ],
)
def test_each_doubtful_tag_is_a_vote_and_sure_tags_stay(weight, vote, tags, confidence):
    base, known = join_tags("ab"), {"a": 0.99, "b": 0.6, "c": 0.1}
    prediction = Prediction(
        base, base, 0.54 * COVERED, known, ["b", "c"], "base", "unsure", 1, 0, 1
    )
    policy = Policy("auto", [], LLMUse(None, weight and Weights(weight)))
    settled = policy.settle(prediction, Answer(join_tags(vote)))
    assert settled.label == join_tags(tags)
    assert settled.confidence == pytest.approx(COVERED * confidence, abs=1e-6)
    for invalid in (join_tags("d"), "b", None):
        assert policy.settle(prediction, Answer(invalid)).review_reason == "llm_invalid"


@pytest.mark.parametrize("skill", [0.99, 0.5])
def test_the_trial_uses_and_certifies_only_an_llm_that_helps(tag_model, new_tagged_rows, skill):
    truths = dict(zip(*tagged(2500), strict=True)) | dict(zip(*new_tagged_rows, strict=True))
    chance = random.Random(0)

    def ask(questions):
        return [
            Answer(
                join_tags(
                    x for x in q.candidates if (x in truths[q.text]) == (chance.random() < skill)
                )
            )
            for q in questions
        ]

    settings = Settings(several=True, target_accuracy=0.6, target_coverage=0.99)
    policy = make_policy(tag_model, settings, try_llm(tag_model, settings, {}, ask))
    assert policy.uses_llm == (policy.llm_threshold is not None) == (skill > 0.5)
    if policy.uses_llm:
        classifier = Classifier(tag_model, policy)
        rows = zip(*new_tagged_rows, classifier.predict(new_tagged_rows[0]), strict=True)
        texts, labels, base = zip(*(row for row in rows if row[2].llm_gain), strict=True)
        settled = list(map(classifier.settle, base, ask(classifier.questions(texts, base))))
        assert accuracy(settled, labels) > accuracy(base, labels) + 0.1
        pairs = zip(settled, labels, strict=True)
        assert np.mean([x.label == true for x, true in pairs if not x.review_reason]) >= 0.7
