"""A text without its HTML. What only looks like a tag, and the code in Markdown, stay."""

import re
from collections import Counter
from typing import NamedTuple

from turbohtml import Token, TokenType, tokenize, unescape

DEEPEST = 8  # quotes and hidden elements within each other. Each one copies its text once
DIVIDER = "-----Original Message-----"
BLOCK_END = "\r"  # ends a line unless it has just ended

_PARAGRAPH = "p|h1|h2|h3|h4|h5|h6|blockquote|pre"
_BLOCK = (
    f"{_PARAGRAPH}|div|tr|li|table|ul|ol|dl|dt|dd|html|head|body|center|address|article|aside|"
    "section|header|footer|main|nav|form|figure|figcaption|caption|details|summary"
)
_UNSEEN = "style|script|title|xml|svg"
_INLINE = (
    "span|br|td|th|a|b|i|u|s|img|font|strong|em|hr|tbody|thead|tfoot|col|colgroup|meta|link|base|"
    "small|big|sub|sup|code|tt|kbd|cite|abbr|mark|ins|del|strike|wbr|nobr|label|button|input|"
    "picture|source|map|area|time|noscript|iframe"
)
PARAGRAPHS, BLOCKS, UNSEEN = (set(tags.split("|")) for tags in (_PARAGRAPH, _BLOCK, _UNSEEN))

_MARKDOWN = re.compile(r"\n {0,3}(?:```|~~~\w*\n|#{1,6} [^\d\s]|[-*] \[[ xX]\] |\*\*[^*\n]+\*\*\n)")
_CODE = re.compile(r"```.*?(?:```|\Z)|`[^`\n]+`", re.DOTALL)
_CODE_OR_COMMENT = re.compile(rf"({_CODE.pattern})|<!--.*?-->", re.DOTALL)
_DOCUMENT = re.compile(r"^<(?:!doctype html|html|body|div|p)[\s>]", re.IGNORECASE | re.MULTILINE)
_SURELY_HTML = re.compile(
    r"<(?:(?:br ?/?>|(?<![^\n]<)(?:p|div|html)(?:>| \w+=))(?! tag| element)|"
    r"!doctype html|img [^<>]*src=|"
    r"/(p|div|span|[abiu]|strong|em|font|li|td|h[1-6]|blockquote|pre|style|body|html)>)",
    re.IGNORECASE,
)
_NO_TAG = re.compile(
    rf"<(?!/?(?:{_INLINE}|{_BLOCK}|{_UNSEEN}|\w{{1,3}}:\w+)(?:\s[^<>]*)?/?>|"
    r"img\s+\w+=|(?:!doctype|!\[(?:if|endif)|\?xml)[^<>]*>)",
    re.IGNORECASE,
)
_ENTITY = re.compile(r"&(?:#\d{1,7}|#[xX][\da-fA-F]{1,6}|[A-Za-z][A-Za-z\d]{1,30});")
_SPACES = str.maketrans("\n\r", "  ")
_HIDDEN = re.compile(r"display: ?none")
_QUOTING = re.compile(r"(?:gmail|protonmail|freshdesk|zmail)_(?:quote|extra)|yahoo_quoted")


class _Element(NamedTuple):
    """An element whose text is dropped or quoted when it closes."""

    tag: str
    depth: int  # among open elements of that tag
    start: int  # among the pieces
    hidden: bool


def is_markdown(text: str) -> bool:
    sign = _MARKDOWN.search(f"\n{text}")
    return sign is not None and ("\n```" in text or not _DOCUMENT.search(text, 0, sign.start()))


def without_markup(text: str) -> tuple[str, bool]:
    """The plain text, and whether its HTML held a quote.

    Quoted lines begin with ">", as in a plain e-mail.
    """
    if "<" not in text and "&" not in text:
        return text, False
    if is_markdown(text):
        return _without_comments(text), False
    text = _without_comments(text)
    if not _is_html(text):
        # Some exports escape a whole document.
        text = _ENTITY.sub(_character, text)
        if not _is_html(text):
            return text, False
    page = _Page()
    return page.read(_NO_TAG.sub("&lt;", text)), page.quotes > 0


def _character(entity: re.Match[str]) -> str:
    character = unescape(entity[0])
    return character if len(character) == 1 else entity[0]  # or "&copyright;" would be "©right;"


def _without_comments(text: str) -> str:
    # Past the last end, each beginning would search all the rest in vain.
    commented, end, rest = text.rpartition("-->")
    if "<!--" not in commented:
        return text
    return _CODE_OR_COMMENT.sub(r"\1", commented + end) + rest


def _is_html(text: str) -> bool:
    prose = _CODE.sub("", text) if "`" in text else text
    sign = _SURELY_HTML.search(prose)
    return sign is not None and (not sign[1] or f"<{sign[1]}" in prose[: sign.start()])


class _Page:
    """Lays tokens out as lines. Text outside all blocks, such as a subject, keeps its own lines."""

    def __init__(self) -> None:
        self.pieces = [BLOCK_END]
        self.depths: Counter[str] = Counter()
        self.blocks = self.quotes = 0
        self.elements: list[_Element] = []

    def read(self, html: str) -> str:
        for token in tokenize(html):
            if tag := token.tag:
                if token.type == TokenType.START_TAG:
                    self._open(tag, token)
                else:
                    self._close(tag)
            elif token.type == TokenType.TEXT:
                self._write(token.data or "")
        for element in reversed(self.elements):
            if not element.hidden:
                self._quote(element)
        return _lines(self.pieces)

    def _write(self, text: str) -> None:
        if "\n" in text:
            inner = text.strip()
            if self.blocks and not (self.depths["pre"] or "\n\n" in inner or "\n>" in inner):
                text = text.translate(_SPACES)
            elif self.pieces[-1] in ("\n", BLOCK_END):
                text = text.removeprefix("\n")
        self.pieces.append(text)

    def _open(self, tag: str, token: Token) -> None:
        if tag == "br":
            self.pieces.append("\n")
        elif tag in ("td", "th"):
            self.pieces.append(" ")
        elif tag == "hr":
            self.pieces.append(BLOCK_END)
        elif tag in BLOCKS:
            self.blocks += 1
            # Outlook makes a paragraph of every line.
            if tag in PARAGRAPHS and "Mso" not in (token.attr("class") or ""):
                self.pieces += BLOCK_END, "\n"
            self.pieces.append(BLOCK_END)
            if (token.attr("id") or "").endswith("divRplyFwdMsg"):
                self.pieces += DIVIDER, BLOCK_END
        if tag in BLOCKS or tag in UNSEEN or tag == "span":
            self.depths[tag] += 1
            hidden = tag in UNSEEN or bool(_HIDDEN.search(token.attr("style") or ""))
            if (hidden or _is_quote(tag, token)) and len(self.elements) < DEEPEST:
                self._enter(_Element(tag, self.depths[tag], len(self.pieces), hidden))

    def _enter(self, element: _Element) -> None:
        if element.tag == "blockquote":
            # Gmail puts answers between the quotes, inside the element that holds them all.
            self.elements = [e for e in self.elements if e.hidden or e.tag == "blockquote"]
        self.elements.append(element)

    def _close(self, tag: str) -> None:
        if not (depth := self.depths.get(tag)):
            return
        self.depths[tag] = depth - 1
        for position, element in enumerate(self.elements):
            if (element.tag, element.depth) == (tag, depth):
                del self.elements[position:]
                if element.hidden:
                    del self.pieces[element.start :]
                else:
                    self._quote(element)
                break
        if tag in BLOCKS:
            self.blocks = 0 if tag == "html" else max(self.blocks - 1, 0)
            self.pieces.append(BLOCK_END)

    def _quote(self, element: _Element) -> None:
        quoted = _lines(self.pieces[element.start :])
        self.pieces[element.start :] = [quoted and "> " + quoted.replace("\n", "\n> ")]
        self.quotes += 1


def _is_quote(tag: str, token: Token) -> bool:
    if tag == "blockquote":  # Gmail also indents with one
        return "40px;border:none" not in (token.attr("style") or "").replace(" ", "")
    return tag == "div" and bool(_QUOTING.search(token.attr("class") or ""))


def _lines(pieces: list[str]) -> str:
    blocks = (block.strip(" \t") for block in "".join(pieces).split(BLOCK_END))
    text = "\n".join(block.removesuffix("\n") for block in blocks if block)
    return "\n".join(" ".join(line.split()) for line in text.split("\n")).strip()
