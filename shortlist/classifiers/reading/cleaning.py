"""What the writer of a message said: no markup, quoted replies or signature.

Where the signs are unclear the text stays, since a lost request costs more than a kept quote.
"""

import re

from shortlist.classifiers.data.texts import MAX_CHARACTERS, cut
from shortlist.classifiers.reading import phrases
from shortlist.classifiers.reading.headings import Forward
from shortlist.classifiers.reading.lines import (
    FIRST_PERSON,
    PLEASE,
    SHORT,
    SPACING,
    STOPS,
    is_greeting,
    is_pointer,
    is_sentence,
    sign_off,
)
from shortlist.classifiers.reading.markup import is_markdown, without_markup
from shortlist.classifiers.reading.quotes import Message, part_quotes
from shortlist.classifiers.reading.signatures import without_signature

MAX_WITH_MARKUP = 1_000_000  # characters read, since styles and images may come before the text
MAX_WITH_QUOTES = 5 * MAX_CHARACTERS  # of those left, since an answer may follow a long quote
DEEPEST = 3  # forwards within forwards
LONGEST_NOTE = 8  # lines above a quote that may still say nothing
SUBJECT_WORDS = 4

_PREFIX = re.compile(
    rf"(?:\[[^\]]*\] ?)?(?:({phrases.FORWARD_PREFIXES})|{phrases.REPLY_PREFIXES}) ?[:：]",
    re.IGNORECASE,
)
_TOPIC = re.compile(rf"(?:{phrases.SUBJECT_OPENERS})\b|\[|.*#\d", re.IGNORECASE)
_SEE_BELOW = re.compile(phrases.SEE_BELOW)
_BANNER = re.compile(
    rf"(?:caution|warning|\[)\W*(?:\w+ ){{0,3}}(?:{phrases.BANNERS})", re.IGNORECASE
)
_LETTER = re.compile(r"[^\W\d_]")
_GAP = re.compile(r"\n(?:[^\S\n]*\n)+")


def clean(text: str) -> str:
    """What the writer said, without markup, quotes or signature.

    The result has at most `MAX_CHARACTERS`, and is never empty unless the text is. A text with
    nothing to drop is only cut.

    A subject stays as the first paragraph. A message that only passes on a quote keeps it.
    """
    if "\n" not in text and "<" not in text and "&" not in text and "\r" not in text:
        return text[:MAX_CHARACTERS]
    typed = text[:MAX_WITH_MARKUP]
    if "\r" in typed:
        typed = typed.replace("\r\n", "\n").replace("\r", "\n")
    plain, is_mail = without_markup(typed)
    # Some exports join all lines of a body.
    lines = plain.strip()[:MAX_WITH_QUOTES].replace(" wrote: >", " wrote:\n>").split("\n")
    said = _said(lines, is_mail=is_mail, in_markdown=is_markdown(plain))
    if said == lines and plain == typed:
        return cut(text)
    return cut(_GAP.sub("\n\n", "\n".join(said)).strip() or text)


def _said(lines: list[str], *, is_mail: bool, in_markdown: bool, depth: int = 0) -> list[str]:
    message = part_quotes(lines, is_mail=is_mail, is_markdown=in_markdown)
    own = message.own if in_markdown else without_signature(message.own)
    if not message.quoted:
        # "Thank you" may be all that a message has to say.
        return own if own == lines or _says_something(own, message) else lines
    if _says_something(own, message):
        return own
    if depth == DEEPEST:
        return lines
    quoted = _said(message.quoted, is_mail=True, in_markdown=in_markdown, depth=depth + 1)
    subject = [] if _repeats_subject(own, message) else [message.subject]
    return [*own, "", *subject, "", *quoted]


def _says_something(own: list[str], message: Message) -> bool:
    """Whether there is more than a subject, a greeting, a sign-off and a word about the quote."""
    lines = [line.strip(SPACING) for line in own if _LETTER.search(line)]
    if not lines or len(lines) > LONGEST_NOTE:
        return bool(lines)
    prefix = _PREFIX.match(lines[0])
    forward = Forward.SURELY if message.quoted and prefix and prefix[1] else message.forward
    stands_apart = len(own) == 1 or not own[1].strip()
    if len(lines[0]) <= 2 * SHORT and (
        prefix
        or _repeats_subject(own, message)
        or (stands_apart and _is_subject(lines, is_forward=bool(forward)))
    ):
        del lines[0]
    notes = "\n".join(line.lower() for line in lines if len(line) <= 2 * SHORT)
    if message.quoted and _SEE_BELOW.search(notes):
        return False
    lines = [line for line in lines if not _is_formality(line)]
    if message.quoted and any(map(is_pointer, lines)):
        lines = [line for line in lines if is_sentence(line) and not is_pointer(line)]
    if forward:
        # A forward is the point of its message, unless the writer has a matter of her own.
        # Above a sure one, "I think this is for you" is likelier than that.
        is_own = forward == Forward.MAYBE and any(map(FIRST_PERSON.search, lines))
        return is_own or sum(map(len, lines)) > 2 * SHORT
    return bool(lines)


def _is_formality(line: str) -> bool:
    return is_greeting(line) or sign_off(line) is not None or bool(_BANNER.match(line))


def _is_subject(lines: list[str], *, is_forward: bool) -> bool:
    """Whether the first line is a subject. Alone above a quote, it may be a short request."""
    first = lines[0]
    if len(lines) > 1 and is_greeting(lines[1]):
        return True
    if first.endswith(STOPS):
        return False
    asks = FIRST_PERSON.search(first) or PLEASE.search(first) or len(first.split()) > SUBJECT_WORDS
    return is_forward or bool(_TOPIC.match(first)) or not asks


def _repeats_subject(own: list[str], message: Message) -> bool:
    first = own[0].strip() if own else ""
    topic = re.split("[:：]", message.subject)[-1].strip(f"*{SPACING}")
    return bool(topic) and re.split("[:：]", first)[-1].strip() == topic
