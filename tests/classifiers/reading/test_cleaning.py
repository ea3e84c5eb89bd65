import random

import pytest

from shortlist.classifiers.data.texts import MAX_CHARACTERS
from shortlist.classifiers.reading import clean
from tests.classifiers.reading.forms import ASK, GMAIL, HEADINGS, MESSAGES, OLD, SIGNATURES, WHOLE


@pytest.mark.parametrize("heading", HEADINGS)
def test_a_quote_is_dropped_unless_it_is_all_there_is(heading):
    for mark in ("", "> "):
        quote = f"{heading}\n{mark}{OLD}"
        assert clean(f"Help\n\n{ASK}\n\n{quote}") == f"Help\n\n{ASK}"
        assert clean(f"{ASK}\n{quote}".replace("\n", "\r\n")) == ASK
        assert OLD in clean(f"Help\n\nHello,\n\nSee below.\n\n{quote}")


@pytest.mark.parametrize("signature", SIGNATURES)
def test_a_signature_is_dropped(signature):
    assert clean(f"Help\n\n{ASK}\n\n{signature}") == f"Help\n\n{ASK}"
    assert clean(f"{ASK}\n\n{signature}\n\n{GMAIL}\n> {OLD}") == ASK


@pytest.mark.parametrize(("message", "said"), MESSAGES)
def test_what_the_writer_said_is_left(message, said):
    assert clean(message) == said


@pytest.mark.parametrize("text", WHOLE)
def test_what_only_looks_like_mail_comes_through_whole(text):
    assert clean(text) == text


def test_the_text_is_cut_after_its_markup_is_dropped():
    head = f'<style>{"p {margin: 0} " * 9_000}</style><img src="data:image/png,{"A" * 300_000}">'

    assert clean(f"Card\n\n<html>{head}<p>{ASK}") == f"Card\n\n{ASK}"
    assert clean(f"<p>{'word ' * 9_000}</p>") == ("word " * 9_000)[:MAX_CHARACTERS]


def test_a_request_survives_any_surroundings():
    draw = random.Random(0)
    for _ in range(500):
        above = draw.choice(["", "Help\n\n", "Re: Card\n\nHi,\n", f"{GMAIL}\n> {OLD}\n\n"])
        request = draw.choice([ASK, "card lost", "Karte verloren!", "卡丢了", "Thanks, it is lost"])
        below = draw.choices([*SIGNATURES, *(f"{each}\n> {OLD}" for each in HEADINGS)], k=2)
        text = above + request + draw.choice(["\n", "\n\n"]).join(["", *below])
        assert request in clean(text), text


def test_no_text_is_emptied():
    draw = random.Random(0)
    pieces = [*HEADINGS, *SIGNATURES, "\ud800", "\0", "&#0;", "&#99999999;", "```", "--", "<!--"]
    pieces += ["-->", "<p>", "</p>", "<blockquote>", "</blockquote>", "<style>", "</style>", "<br>"]
    pieces += ["\n", "\n\n", "\r", " ", "\u200b", ">", "> ", ":", "<", "&nbsp;"] * 8
    for _ in range(3_000):
        text = "".join(draw.choices(pieces, k=draw.randint(1, 9)))
        assert clean(text)
        assert clean(text).strip() or not text.strip()


def test_plain_texts_are_unchanged():
    draw = random.Random(0)
    words = ["my", "card", "is", "Lost.", "On", "3", "from:", "a < b", "&", "卡", "\n", "\r\n", " "]
    for _ in range(1_000):
        text = " ".join(draw.choices(words, k=draw.randint(0, 30)))
        assert clean(text) == text


@pytest.mark.parametrize(
    "piece", ["\n", "On ", ">", "<", "<!--", "<a ", "<blockquote>", "\n> a\nb", "\nThanks", "`"]
)
def test_a_piece_repeated_without_end_leaves_the_request(piece):
    cleaned = clean(f"<b>{ASK}</b>\n{piece * (100_000 // len(piece))} wrote:")

    assert ASK in cleaned
    assert len(cleaned) <= MAX_CHARACTERS
