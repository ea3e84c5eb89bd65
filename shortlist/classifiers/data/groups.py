"""Finding the rows that belong together: copies, near copies and the messages of one thread.

Texts are compared as words, without markup, numbers or punctuation. Each text is checked against
the few shorter ones that share most of its phrases, which keeps the work linear. What tells a
quote from boilerplate is how many texts hold it, and whether it is all that one of them says.
"""

import html
import re
import unicodedata
from array import array
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, groupby
from typing import NamedTuple

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from shortlist.classifiers.data.texts import normal_form, text_key

# Lengths are in quarters of a word, so that scripts without spaces can be measured too.
WORD = 4
PHRASE = 3 * WORD  # the shortest match, and the longest name, date or greeting
SENTENCE = 5 * WORD  # by chance, few texts share this much
RARE = 4  # words that more texts share may be a signature
COMMON = 64  # words that more texts share are boilerplate
LARGEST = 100  # likeness never joins more different texts than this; copies and names may
CANDIDATES = 4
TYPO_LETTERS = (14, 64)  # a shorter text changes its meaning with a letter; a longer has phrases

_IDEOGRAPHS = "\u3040-\u30ff\u3400-\u9fff\U00020000-\U0003ffff"
_UNSPACED_LETTERS = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17d3"  # Thai, Lao, Burmese, Khmer
_VOWEL_SIGNS = "".join(
    c for c in map(chr, range(0x300, 0x2000)) if unicodedata.category(c)[0] == "M"
)
_UNSPACED = _IDEOGRAPHS + _UNSPACED_LETTERS
_STOPS = '\n.,;:!?()[]<>|"“”«»—…。、「」،؟।'
_TOKEN = re.compile(rf"[{_UNSPACED}{re.escape(_STOPS)}]|(?:[^\W_{_UNSPACED}]+|[{_VOWEL_SIGNS}])+")
_IDEOGRAPH = re.compile(f"[{_IDEOGRAPHS}]")
_UNSPACED_LETTER = re.compile(f"[{_UNSPACED_LETTERS}]")
_STYLE = re.compile(r"<(style|script)\b[^<]*(?:<!--[^<]*)?</\1>")
_TAG = re.compile(r"</?([a-z][a-z0-9:]*)(?:\s[^<>]*)?/?>")
_ENTITY = re.compile(r"&#?\w{1,32};")  # html.unescape alone fails on thousands of digits
_BLOCK_TAGS = {"br", "div", "li", "p", "td", "tr"}
_QUOTED_LINE = re.compile(r"^[ \t]*>(.*)", re.MULTILINE)
_QUOTE_HEADING = re.compile(
    r"\bon [\w, ]{0,20}\d[^\n?!]{0,100}\n?[> ]{0,99}\bwrote:"
    r"|^.{0,80}\b(?:wrote|schrieb .{0,60}|écrit ?|escribió|escreveu|scritto):[ \t]*$"
    r"|^.{0,80}写道:[ \t]*$"
    r"|^[> \t]{0,99}-{2,40} ?\w[\w ]{0,40}-{2,40}[ \t]*$"
    r"|^[> \t]{0,99}from:.*\n(?:[> \t]{0,99}(?:sent|date|to|cc|subject):.*\n)+",
    re.MULTILINE,
)
_QUOTE_STARTS = "\0"
_STOP, _NUMBER = 0, 2  # lengths that no word has


def find_groups(texts: Sequence[str], named: Sequence[str] | None = None) -> np.ndarray:
    """Each row's group key: the smallest `text_key` in its group.

    Rows with the same `named` value are one group too, unless that value is empty.
    """
    if named is not None and len(named) != len(texts):
        raise ValueError(f"There are {len(texts):,} texts but {len(named):,} group names.")
    row_keys = np.fromiter(map(text_key, texts), dtype=np.int64, count=len(texts))
    pieces = _Pieces(texts)
    groups = DisjointSet(range(len(pieces.words)))
    for one, other in chain(_links(pieces), _typos(pieces)):
        if groups.subset_size(one) + groups.subset_size(other) <= LARGEST:
            groups.merge(one, other)

    rows = DisjointSet(range(len(texts)))
    alike = [groups[piece] if pieces.words[piece] else None for piece in pieces.of_row]
    for values in (row_keys.tolist(), alike, [name.strip() or None for name in named or ()]):
        first: dict[object, int] = {}
        for row, value in enumerate(values):
            if value is not None:
                rows.merge(first.setdefault(value, row), row)
    leaders = np.array([rows[row] for row in range(len(texts))], dtype=np.intp)
    smallest = row_keys.copy()
    np.minimum.at(smallest, leaders, row_keys)
    return smallest[leaders]


def _plain(text: str) -> tuple[str, str]:
    """The text without markup or quote headings, and the part of it that is marked as quoted."""
    text = normal_form("NFKC", text).casefold().replace("\r\n", "\n")
    text = _TAG.sub(_without_tag, _STYLE.sub("", text))
    text = _ENTITY.sub(lambda entity: html.unescape(entity[0]).casefold(), text)
    text = text.replace("'", "").replace("’", "")
    if ":" in text or "--" in text:
        text = _QUOTE_HEADING.sub(f"\n{_QUOTE_STARTS}", text)
    return text, "\n".join(_QUOTED_LINE.findall(text)) or text.partition(_QUOTE_STARTS)[2]


def _without_tag(tag: re.Match[str]) -> str:
    if tag[0].startswith("<blockquote"):
        return f"\n{_QUOTE_STARTS}"
    return "\n" if tag[1] in _BLOCK_TAGS else ""


class _Vocabulary(dict[str, int]):
    """A hash of each word, whose last three bits are its length."""

    def __missing__(self, token: str) -> int:
        if token in _STOPS:
            length = _STOP
        elif any(map(str.isdigit, token)):
            length = _NUMBER
        else:
            length = 3 if _IDEOGRAPH.match(token) else 1 if _UNSPACED_LETTER.match(token) else WORD
        self[token] = text_key(token) & ~7 | length
        return self[token]


class _Pieces:
    """The different texts and marked quotes, shortest first whatever the order of the rows."""

    def __init__(self, texts: Sequence[str]) -> None:
        self._vocabulary = _Vocabulary()
        self._breaks: dict[bytes, bytes] = {}
        self._letters: dict[bytes, str] = {}
        read = {text: [self._read(part) for part in _plain(text)] for text in set(texts)}
        self.words = sorted(self._breaks, key=lambda words: (len(words), words))
        # For each word, whether a clause starts with it.
        self.breaks = [self._breaks[words] for words in self.words]
        self.letters = [self._letters.get(words, "") for words in self.words]
        place = {words: piece for piece, words in enumerate(self.words)}
        self.of_row = [place[read[text][0]] for text in texts]
        self.quotes = {(place[quote], place[whole]) for whole, quote in read.values() if quote}

    def _read(self, text: str) -> bytes:
        tokens = _TOKEN.findall(text)
        hashes = list(map(self._vocabulary.__getitem__, tokens))
        lengths = [value & 7 for value in hashes]
        numbers = lengths.count(_NUMBER)
        # Where there is little else, numbers and codes are what the text says.
        says_numbers = numbers > 2 * (len(lengths) - lengths.count(_STOP) - numbers - 1)
        words, kept, breaks, stopped = array("q"), [], bytearray(), True
        for token, value, length in zip(tokens, hashes, lengths, strict=True):
            if length == _STOP:
                stopped = True
            elif length != _NUMBER or says_numbers:
                words.append(value)
                kept.append(token)
                breaks.append(stopped)
                stopped = False
        key = words.tobytes()
        known = self._breaks.setdefault(key, bytes(breaks))
        if known != breaks:
            self._breaks[key] = bytes(map(max, known, breaks))
        if len(words) <= TYPO_LETTERS[1] and not says_numbers:
            self._letters[key] = "".join(kept)
        return key


@dataclass(frozen=True)
class _Text:
    """One piece. Each list has an entry for every word."""

    words: list[int]
    breaks: bytes  # with one more entry, for the end
    phrases: list[int]  # the hash of the phrase that starts here; 0 near the end
    spread: list[int]  # the most texts that share a sentence with this word in it
    # For phrases and for sentences: the size of the one that starts here, and how many hold it.
    windows: list[tuple[np.ndarray, np.ndarray]]
    is_quote: bool

    def length(self, places: Sequence[int], spread: float = np.inf) -> int:
        """The length of the words at these places that no more than `spread` texts share."""
        return sum(self.words[at] & 7 for at in places if self.spread[at] <= spread)

    def holders(self, part: range) -> float:
        """At most this many texts hold this part."""
        room = np.arange(len(part), 0, -1)
        at = slice(part.start, part.stop)
        counts = np.concatenate([count[at][size[at] <= room] for size, count in self.windows])
        return min(filter(None, counts.tolist()), default=np.inf)

    def says_more(self, places: list[int]) -> bool:
        """Whether these words hold more of a clause than a name, a date or a greeting would."""
        run, last = 0, -1
        for at in places:
            if self.spread[at] <= COMMON:
                run = (self.words[at] & 7) + (run if at == last + 1 and not self.breaks[at] else 0)
                last = at
                if run > PHRASE:
                    return True
        return False

    def without(self, stretches: list[range]) -> list[int]:
        return sorted(set(range(len(self.words))).difference(*stretches))

    def is_cut_off(self, part: range) -> bool:
        """Whether this may be a quote that stops in the middle of a clause, or of a word."""
        return part.stop >= len(self.words) - 1 and (self.is_quote or part.start > 0)


class _Windows(NamedTuple):
    """For each word of all pieces, the stretch of a given length that starts with it."""

    hashes: np.ndarray  # 0 where the piece ends first
    sizes: np.ndarray  # in words
    holders: np.ndarray  # how many of the rows' different texts hold it
    pairs: np.ndarray  # longer * pieces + shorter, for pieces that share one; often repeated


def _windows(words: np.ndarray, owners: np.ndarray, is_row: np.ndarray, length: int) -> _Windows:
    before = np.concatenate([[0], np.cumsum(words & 7)])
    ends = np.searchsorted(before, before[:-1] + length).clip(max=len(words))
    whole = (before[ends] - before[:-1] >= length) & (owners[ends - 1] == owners)
    sums = np.concatenate([[0], np.cumsum(words)])
    hashes = (sums[ends] - sums[:-1] + words * 30 + words[ends - 1] * 1000) * whole
    sizes = (ends - np.arange(len(words))).astype(np.int8)
    del before, ends, sums

    order = np.argsort(hashes, kind="stable")
    order = order[whole[order]]
    owner = owners[order]
    new_window = np.diff(hashes[order], prepend=0) != 0
    new_owner = new_window | (np.diff(owner, prepend=-1) != 0)
    window = np.cumsum(new_window, dtype=np.int32) - 1
    holders = np.zeros(len(words), dtype=np.int32)
    holders[order] = np.bincount(window, new_owner & is_row[owner]).astype(np.int32)[window]
    later = np.flatnonzero(new_owner & ~new_window & (holders[order] <= COMMON))
    longer = owner[later].astype(np.int64) * len(is_row)
    shortest, previous = owner[new_window][window[later]], owner[later - 1]
    pairs = np.concatenate([longer + shortest, (longer + previous)[previous != shortest]])
    return _Windows(hashes, sizes, holders, pairs)


def _candidates(pairs: np.ndarray, sizes: np.ndarray) -> set[tuple[int, int]]:
    """(longer, shorter): for each piece, those of which it seems to hold the largest share.

    `sizes` leaves out boilerplate, which yields no pairs.
    """
    pairs, votes = np.unique(pairs, return_counts=True)
    longer, shorter = np.divmod(pairs, len(sizes))
    shares = votes / sizes[shorter]
    order = np.lexsort((-shares, longer))
    rank = np.arange(len(order)) - np.searchsorted(longer, longer)
    best = order[(rank < CANDIDATES) & (shares[order] >= 0.2)]
    return set(zip(longer[best].tolist(), shorter[best].tolist(), strict=True))


def _links(pieces: _Pieces) -> list[tuple[int, int]]:
    """The pairs of pieces that belong together, the surest first."""
    words = np.frombuffer(b"".join(pieces.words), dtype=np.int64)
    sizes = np.array([len(breaks) for breaks in pieces.breaks], dtype=np.intp)
    starts = np.concatenate([[0], np.cumsum(sizes)]).tolist()
    owners = np.repeat(np.arange(len(sizes), dtype=np.int32), sizes)
    is_row = np.isin(np.arange(len(sizes)), pieces.of_row)
    phrases, sentences = (_windows(words, owners, is_row, size) for size in (PHRASE, SENTENCE))
    spread = sentences.holders.copy()
    for step in range(1, sentences.sizes.max(initial=0)):
        reaching = (sentences.holders * (sentences.sizes > step))[:-step]
        np.maximum(spread[step:], reaching, out=spread[step:])
    quotes = {quote for quote, _ in pieces.quotes}

    def text(piece: int) -> _Text:
        part = slice(starts[piece], starts[piece + 1])
        return _Text(
            words=words[part].tolist(),
            breaks=pieces.breaks[piece] + b"\1",
            phrases=phrases.hashes[part].tolist(),
            spread=spread[part].tolist(),
            windows=[(each.sizes[part], each.holders[part]) for each in (phrases, sentences)],
            is_quote=piece in quotes,
        )

    uncommon = (phrases.holders <= COMMON) | (spread <= COMMON)
    pairs = _candidates(
        np.concatenate([phrases.pairs, sentences.pairs]),
        np.bincount(owners, uncommon, len(sizes)).clip(min=1),
    )
    pairs |= {(whole, quote) for quote, whole in pieces.quotes if whole != quote}
    # Without marks, what a fifth of all texts hold is a signature sooner than a quote.
    many = min(max(int(is_row.sum()) // 5, RARE), COMMON)
    links = []
    for piece, its_pairs in groupby(sorted(pairs), key=lambda pair: pair[0]):
        longer = text(piece)
        backwards = reversed(list(enumerate(longer.phrases)))
        places = {phrase: at for at, phrase in backwards if phrase}  # where each comes first
        for _, other in its_pairs:
            shorter = text(other)
            if share := _shared(shorter, longer, list(_matches(shorter, longer, places)), many):
                links.append((-share, other, piece))
    return [(other, piece) for _, other, piece in sorted(links)]


def _matches(
    shorter: _Text, longer: _Text, places: dict[int, int]
) -> Iterator[tuple[range, range]]:
    """The stretches that both have, as places in the one and in the other."""
    one, other, at = shorter.words, longer.words, 0
    while at < len(one):
        start, there = at, places.get(shorter.phrases[at])
        if there is None or one[at] != other[there]:
            at += 1
            continue
        shift = there - at
        while at < len(one) and at + shift < len(other) and one[at] == other[at + shift]:
            at += 1
        # A phrase that the longer text repeats may have led the stretch before this one astray.
        earliest = max(0, -shift, start - COMMON)
        while start > earliest and one[start - 1] == other[start - 1 + shift]:
            start -= 1
        yield range(start, at), range(start + shift, at + shift)


def _clauses(shorter: _Text, longer: _Text, here: range, there: range) -> tuple[range, range]:
    """The part of a match that could be a quote: whole clauses, of which the last may be cut."""
    bounds = [
        step
        for step in range(len(here) + 1)
        if shorter.breaks[here.start + step] and longer.breaks[there.start + step]
    ]
    if not bounds:
        return range(0), range(0)
    here, there = here[bounds[0] :], there[bounds[0] :]
    if shorter.is_cut_off(here) or longer.is_cut_off(there):
        return here, there
    return here[: bounds[-1] - bounds[0]], there[: bounds[-1] - bounds[0]]


def _shared(shorter: _Text, longer: _Text, matches: list[tuple[range, range]], many: int) -> float:
    """The share of the shorter text that the longer repeats; 0 if they do not belong together."""
    everything = range(len(shorter.words))
    own = shorter.length(everything, COMMON)
    missing = shorter.without([here for here, _ in matches])
    is_within = not shorter.says_more(missing)
    if is_within:
        added = longer.without([there for _, there in matches])
        same = own - shorter.length(missing, COMMON)
        changed = max(own - same, longer.length(added, COMMON))
        if same >= max(SENTENCE, 4 * changed) and not longer.says_more(added):
            return same / (same + changed)  # a near copy

    quoted: set[int] = set()
    for match in matches:
        here, there = _clauses(shorter, longer, *match)
        # Texts that open alike follow a template or a habit. A quote comes later, or is marked.
        if not here or not (is_within or here.start > 2 or there.start > 2):
            continue
        holders, length = shorter.holders(here), shorter.length(here)
        # Many may quote one message, but from its start: further on comes the signature.
        most = RARE
        if is_within and here.start == 0 and shorter.is_quote:
            most = COMMON
        elif is_within and here.start == 0 and there.start > 0 and length >= SENTENCE:
            most = many
        if holders > most:
            continue
        if here == everything and (length > PHRASE or shorter.is_quote or there.start > 0):
            return 1.0
        if shorter.length(here, most) > max(PHRASE, 0.6 * own):
            return shorter.length(here, most) / own
        quoted.update(here)
    same = shorter.length(sorted(quoted), RARE)
    return same / own if same > max(PHRASE, 0.25 * own) else 0.0


def _typos(pieces: _Pieces) -> list[tuple[int, int]]:
    """Pairs of short pieces that are equal once each has lost at most one letter."""
    fewest, most = TYPO_LETTERS
    short = [
        piece for piece, letters in enumerate(pieces.letters) if fewest <= len(letters) <= most
    ]
    letters = np.array([pieces.letters[piece] for piece in short], dtype=f"U{most + 1}")
    codes = letters.view(np.int32).reshape(-1, most + 1)
    weights = np.array([text_key(str(place)) for place in range(most + 1)])
    # Losing a letter moves all that follow it one place forward.
    moved = codes * np.roll(weights, 1)
    kept = codes * weights
    hashes = (kept - moved).cumsum(axis=1) - kept + moved.sum(axis=1, keepdims=True)
    real = np.arange(most + 1) <= np.char.str_len(letters)[:, None]
    hashes, owners = hashes[real], np.repeat(np.array(short, dtype=np.intp), real.sum(axis=1))
    order = np.argsort(hashes, kind="stable")
    hashes, owners = hashes[order], owners[order]
    equal = np.flatnonzero((hashes[1:] == hashes[:-1]) & (owners[1:] != owners[:-1]))
    return sorted(set(zip(owners[equal].tolist(), owners[equal + 1].tolist(), strict=True)))
