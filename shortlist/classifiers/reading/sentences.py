"""Where the sentences of a text begin and end."""

import re
from collections.abc import Iterator

from shortlist.classifiers.data.words import MARKS

LONGEST = 200
LONGEST_UNSPACED = 80  # a character of Chinese says as much as two or three of English
FEWEST_SPACES = 5  # in that many characters of a script that has them

_STOPS = "。！？｡؟۔।॥።፧။។։\u2028\u2029"  # these need no space after them
_CLOSERS = "\"'”’»)\\]」』）】"
_ABBREVIATIONS = (
    r"[A-Za-zА-Яг]",
    "Mr|Ms|Dr|St|Sr|Nr|Co|vs|ca|oz|lb",
    "Mrs|Sra|Inc|Ltd|Tel|Ref|bzw|ggf|spp|Jan|Feb|Aug|Sep|Oct|Nov|Dec",
    "Prof|Corp|Sept|incl|inkl",
    "approx",
)
_NOT_SHORTENED = "".join(rf"(?<!\s(?:{each})\.)(?<!^(?:{each})\.)" for each in _ABBREVIATIONS)
# It starts with one set of characters, which lets the search skip quickly over all others.
_END = re.compile(
    rf"""[.!?…\n\r{_STOPS}]
    (?: (?<=[.!?…]) [{_CLOSERS}]{{0,3}} (?=\s)
        {_NOT_SHORTENED} (?<![.(][A-Za-z]\.) (?<!^\d\.) (?!(?<=[Nn]o\.)\ \d)
      | (?<=[{_STOPS}]) [{_STOPS}!?」』）】”]*
      | (?<=\n) (?! (?=[a-zß-öø-ÿα-ωа-я]|I\ ) (?<=.{{50}}\n) )  # unless it only wraps a long line
      | (?<=\r) (?!\n)
    ) \s*""",
    re.VERBOSE | re.MULTILINE,
)
_PAUSES = [
    re.compile(rf".*{pause}", re.DOTALL)
    for pause in (r"(?:[,;:،؛]\s|[，、；：])", r"\s", f"(?=[^{MARKS}])", "")
]
_SPACE = re.compile(r"\s+")


def sentences(text: str) -> list[tuple[int, int]]:
    """The start and end of each sentence, in order. They hold all of the text but its spacing."""
    spans: list[tuple[int, int]] = []
    start = len(text) - len(text.lstrip())
    for following in [*map(re.Match.end, _END.finditer(text, start)), len(text)]:
        end = start + len(text[start:following].rstrip())
        if end - start > _longest(text, start):
            spans += _pieces(text, start, end)
        elif end > start:
            spans.append((start, end))
        start = following
    return spans


def _longest(text: str, start: int) -> int:
    spaces = text.count(" ", start, start + LONGEST_UNSPACED)
    return LONGEST if spaces >= FEWEST_SPACES else LONGEST_UNSPACED


def _pieces(text: str, start: int, end: int) -> Iterator[tuple[int, int]]:
    """A long run, split at its best pauses into pieces of which none is very short."""
    while end - start > (longest := _longest(text, start)):
        first, last = start + longest // 3, min(start + longest, end - longest // 4)
        pause = next(found for each in _PAUSES if (found := each.match(text, first, last))).end()
        yield start, start + len(text[start:pause].rstrip())
        start = space.end() if (space := _SPACE.match(text, pause)) else pause
    yield start, end
