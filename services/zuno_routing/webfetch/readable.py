"""A page's bytes as text to read. No I/O."""

import codecs
import re
from contextlib import suppress
from email.message import Message
from urllib.parse import urljoin

from zuno_routing.webfetch.markup import attribute, tokens

HTML_TYPES = ("text/html", "application/xhtml+xml")
TEXT_TYPE = re.compile(r"text/.*|.*[/+-](json|ndjson|xml|yaml|toml|javascript|sh)")
META_CHARSET = re.compile(rb"""<meta[^>]+charset\s*=\s*["']?([\w-]+)""", re.IGNORECASE)
# Python has codecs that no page uses, and one of them takes quadratic time.
WEB_CODEC = re.compile(r"utf-(8|16).*|ascii|iso.*|cp\d+|koi8.*|gb.*|big5.*|euc.*|shift_jis|tis-620")
# These would steer a terminal, or be refused by a database or a JSON encoder.
UNPRINTABLE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufeff]")
SPACES = re.compile(r"[ \t\n\r\f]+")

UNSEEN = {"template", "svg", "iframe", "select"}
HEADINGS = {f"h{level}": "#" * level + " " for level in range(1, 7)}
PARAGRAPHS = {"p", "title", "pre", "blockquote", "table", "ul", "ol", "dl", "hr", *HEADINGS}
LINES = {"br", "div", "li", "tr", "dt", "dd", "caption", "figcaption", "summary", "form"}
LINES |= {"section", "article", "header", "footer", "nav", "main", "aside"}


class Unreadable(Exception):
    pass


def readable(body: bytes, content_type: str, url: str, limit: int) -> str:
    """The result is longer than `limit` only if the text is, and may then stop anywhere past it."""
    header = Message()
    header["content-type"] = content_type[:200]
    kind = header.get_content_type()
    if not TEXT_TYPE.fullmatch(kind):
        raise Unreadable(f"The page is {kind!r}, and only text can be read.")
    meta = META_CHARSET.search(body[:2048]) if kind in HTML_TYPES else None
    charset = header.get_content_charset() or (meta[1].decode() if meta else "utf-8")
    text = body.decode(_codec(charset), "replace")
    if kind in HTML_TYPES:
        text = _Reader(url, limit).read(text)
    return UNPRINTABLE.sub("", text)


def _codec(charset: str) -> str:
    with suppress(LookupError, ValueError):
        if WEB_CODEC.fullmatch(name := codecs.lookup(charset).name):
            return name
    raise Unreadable(f"The page declares the charset {charset!r}, which cannot be read.")


class _Reader:
    """Keeps the words, with Markdown's marks for headings, lists, links and code."""

    def __init__(self, url: str, limit: int) -> None:
        self._url = url
        self._room = limit
        self._out: list[str] = []
        # What goes before the next word, held back so that empty elements leave no trace.
        self._breaks = 0
        self._space = ""
        self._marker = ""
        self._link: str | None = None
        self._link_shown = False
        self._unseen: list[str] = []
        self._in_pre = False

    def read(self, html: str) -> str:
        for kind, value, attributes in tokens(html):
            if kind == "start":
                self._start(value, attributes)
            elif kind == "end":
                self._end(value)
            else:
                self._text(value)
            if self._room < 0:
                break
        self._end_link()
        return "".join(self._out)

    def _start(self, tag: str, attributes: str) -> None:
        if tag in UNSEEN and self._unseen[-1:] in ([], [tag]):
            self._unseen.append(tag)
        if self._unseen:
            return
        self._part(tag)
        if tag in HEADINGS or tag == "li":
            self._marker = HEADINGS.get(tag, "- ")
        elif tag in ("td", "th"):
            self._space = " | "
        elif tag == "a":
            self._end_link()
            self._link = self._absolute(attribute(attributes, "href"))
        elif tag == "base":
            self._url = self._absolute(attribute(attributes, "href")) or self._url
        elif tag == "img":
            self._text(attribute(attributes, "alt"))
        elif tag == "pre" and not self._in_pre:
            self._word("```\n")
            self._in_pre = True

    def _end(self, tag: str) -> None:
        if self._unseen:
            if tag == self._unseen[-1]:
                self._unseen.pop()
            return
        if tag == "a":
            self._end_link()
        elif tag == "pre" and self._in_pre:
            self._write("```" if self._out[-1].endswith("\n") else "\n```")
            self._in_pre, self._breaks = False, 0
        elif tag in HEADINGS or tag == "li":
            self._marker = ""
        self._part(tag)

    def _text(self, data: str) -> None:
        if self._unseen or not data:
            return
        if self._in_pre:
            self._word(data)
            return
        text = SPACES.sub(" ", data)
        if text[0] == " ":
            self._space = self._space or " "
        if words := text.strip(" "):
            self._word(words)
            self._space = " " if text[-1] == " " else ""

    def _part(self, tag: str) -> None:
        self._breaks = max(self._breaks, 2 if tag in PARAGRAPHS else int(tag in LINES))

    def _absolute(self, href: str) -> str | None:
        if href and not href.startswith("#") and len(href) < 2048:
            with suppress(ValueError):
                url = urljoin(self._url, href.strip())
                return url if url.startswith(("http:", "https:")) and len(url) < 2048 else None
        return None

    def _end_link(self) -> None:
        if self._link_shown:
            self._write(f"]({self._link})")
        self._link, self._link_shown = None, False

    def _word(self, text: str) -> None:
        gap = ("\n" * self._breaks or self._space) if self._out else ""
        if self._link and not self._link_shown and not self._in_pre:
            text, self._link_shown = f"[{text}", True
        self._write(gap + self._marker + text)
        self._breaks, self._space, self._marker = 0, "", ""

    def _write(self, text: str) -> None:
        self._out.append(text := UNPRINTABLE.sub("", text))
        self._room -= len(text)
