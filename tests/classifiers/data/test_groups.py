"""The texts here are model-written."""

import os
import random
import subprocess
import sys
import textwrap
from collections import Counter
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from shortlist.classifiers import text_key
from shortlist.classifiers.data.groups import LARGEST, find_groups
from tests.classifiers.rows import sample

TICKETS = [text for text in sample("train")[0] if len(text.split()) > 6][:300]
REQUEST = "My kettle arrived with a cracked lid, and the base no longer heats any water."
CHINESE = "我上周买的水壶盖子裂开了，底座也不能加热，请尽快帮我更换一个新的。"
DISCLAIMER = (
    "This message is confidential and meant for the named recipient alone. "
    "If it reached you by mistake, please tell the sender and delete every copy."
)


def marked(text):
    return textwrap.indent(textwrap.fill(text, 30), "> ")


def sizes(texts):
    return sorted(Counter(find_groups(texts).tolist()).values(), reverse=True)


def is_one_group(texts):
    """Among other tickets, none of which joins them."""
    keys = find_groups([*texts, *TICKETS]).tolist()
    return len(set(keys[: len(texts)])) == 1 and keys.count(keys[0]) == len(texts)


@pytest.mark.parametrize(
    "texts",
    [
        (REQUEST, REQUEST.upper()),
        (f"[#4411] {REQUEST}", f"[#97] {REQUEST}".replace(",", " -")),
        (f"Hi Anna, {REQUEST} Regards, Ben Novak", f"Good morning,\n{REQUEST}\nThanks, Carla"),
        (f"On 3 May {REQUEST}", f"On 17 October {REQUEST}"),
        (REQUEST, REQUEST.replace("cracked", "craked")),
        ("Kettle lid cracked", "Kettle lid crakced"),
        (REQUEST, f"Any news?\n\nOn 3 May, Ben wrote:\n{marked(REQUEST)}"),
        (REQUEST, f"{marked(REQUEST)}\n\nI have still not had any answer to this."),
        (REQUEST, f"I have still not had any answer. {REQUEST}"),
        (REQUEST, f"<p>Any news&nbsp;on this?</p><blockquote><b>{REQUEST}</b></blockquote>"),
        (REQUEST, f"I have still not had any answer.\n{marked(REQUEST[:48])}"),
        (REQUEST, f"I have still not had any answer.\n{REQUEST[:48]}..."),
        ("Kettle lid cracked", "I have still not had any answer.\n> Kettle lid cracked"),
        (f"Is anybody there at all?\n{marked(REQUEST)}", f"Please send a new one.\n{REQUEST}"),
        (f"Is anybody there at all? {REQUEST}", f"Please send me a new one. {REQUEST}"),
        (CHINESE, f"你好，{CHINESE}订单号12345"),
        (CHINESE, f"请问这件事情有进展了吗？\n张伟 写道：\n> {CHINESE[:20]}"),
        ("Крышка чайника вчера треснула", "Ответа всё ещё нет. Крышка чайника вчера треснула"),
        ("केतली का ढक्कन टूटा हुआ आया है", "अभी तक कोई जवाब नहीं मिला।\n> केतली का ढक्कन टूटा हुआ आया है"),
        ("ฝากาต้มน้ำแตกและฐานไม่ร้อนเลย", "ยังไม่ได้รับคำตอบเลยครับ\n> ฝากาต้มน้ำแตกและฐานไม่ร้อนเลย"),
    ],
)  # fmt: skip
def test_near_copies_and_quotes_are_one_group(texts):
    assert is_one_group(texts)


@pytest.mark.parametrize("quote", [marked, str])
@pytest.mark.parametrize("quoted", ["everything", "the first", "the last"])
def test_a_long_thread_holds_together(quote, quoted):
    said = [REQUEST, *(text for text in sample("test")[0] if len(text.split()) > 9)][:50]
    thread = [REQUEST]
    for last, text in pairwise(said):
        earlier = {"everything": thread[-1], "the first": REQUEST, "the last": last}[quoted]
        thread.append(f"{text}\n\n{quote(earlier)}")

    keys = find_groups(thread + TICKETS).tolist()

    assert len(set(keys[:50])) == 1
    assert keys.count(keys[0]) < 55


@pytest.mark.parametrize("count", [20, 60, 300])
@pytest.mark.parametrize(
    "form",
    [
        "{}\n\n" + DISCLAIMER,
        "A customer sent the following through the form on our website: {}",
        "Hello,\n{}\nThanks",
        "I have still not had any answer to this.\n\nOn 3 May, Ben wrote:\n> {}\n> " + DISCLAIMER,
    ],
)
def test_boilerplate_joins_no_tickets(form, count):
    alone = ["Thanks", "Hello", "I have still not had any answer to this.", DISCLAIMER]
    texts = [form.format(text) for text in TICKETS[:count]]

    assert sizes(texts + alone)[0] <= 4


@pytest.mark.parametrize("quote", [marked, str])
def test_a_quote_is_found_among_boilerplate(quote):
    footer = " ".join(sample("test")[0][:20])
    texts = [f"{text}\n{footer}" for text in (REQUEST, *TICKETS)]

    keys = find_groups([f"Any news?\n{footer}\n{quote(texts[0])}", *texts]).tolist()

    assert keys[0] == keys[1]
    assert keys.count(keys[0]) == 2


def test_a_chain_of_likeness_ends_but_copies_and_names_do_not():
    chain = [f"{one}\n{marked(other)}" for other, one in pairwise(TICKETS)]
    numbered = [f"Ticket {number}: {REQUEST}" for number in range(300)]

    assert LARGEST // 4 < sizes(chain)[0] <= LARGEST
    assert sizes(numbered) == [300]
    assert len(set(find_groups(TICKETS, ["one"] * 300))) == 1


def test_texts_of_little_but_numbers_differ_by_them():
    assert sizes(["Error 404", "Error 500", "17", "18", "?", "!", "", " "]) == [2] + [1] * 6


def test_names_join_groups_and_empty_names_do_not():
    texts = [REQUEST, f"Any news?\n{marked(REQUEST)}", "Where is it?", "No invoice", "Locked out"]

    keys = find_groups(texts, ["", "T-1", "T-1", "", " "])

    assert keys.dtype == "int64"
    assert keys.tolist() == [min(map(text_key, texts[:3]))] * 3 + list(map(text_key, texts[3:]))
    with pytest.raises(ValueError, match="5 texts but 1 group names"):
        find_groups(texts, ["T-1"])


def test_no_rows_and_huge_cells():
    huge = " ".join(random.Random(0).choices(" ".join(TICKETS).split(), k=40_000))

    assert find_groups([]).tolist() == []
    assert sizes([f"&#{'9' * 5000};", "\ud800\0"]) == [1, 1]
    assert sizes([huge, f"See below.\n> {huge}", "on 1 <a " * 20_000, "ha " * 50_000]) == [2, 1, 1]


PARTS = st.sampled_from([*TICKETS[:6], CHINESE, "\n> ", "\n", "Thanks", " 12 "]) | st.text(
    max_size=5
)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(st.lists(PARTS, max_size=4).map("".join), max_size=12), st.randoms())
def test_the_key_is_the_smallest_of_its_group_in_any_order(texts, chance):
    keys = dict(zip(texts, find_groups(texts).tolist(), strict=True))
    chance.shuffle(texts)

    assert find_groups(texts).tolist() == [keys[text] for text in texts]
    for key in keys.values():
        assert key == min(text_key(text) for text in texts if keys[text] == key)


def test_another_process_finds_the_same_groups():
    program = (
        "from shortlist.classifiers.data.groups import find_groups;"
        "from tests.classifiers.rows import sample;"
        "print(find_groups(sample('train')[0]).tolist())"
    )
    environment = {**os.environ, "PYTHONHASHSEED": "7"}

    output = subprocess.check_output([sys.executable, "-c", program], env=environment, text=True)

    assert output.strip() == str(find_groups(sample("train")[0]).tolist())
