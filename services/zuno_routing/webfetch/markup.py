"""HTML as a flat run of tags and text, in linear time and constant extra memory.

`html.parser` is not used: on some releases it takes a gigabyte for one unclosed 5 MB tag, or raises
on odd input. Every alternative below matches whatever follows its opening, so none backtracks.
"""

import re
from collections.abc import Iterator
from html import unescape
from typing import Literal

Kind = Literal["start", "end", "text"]

TOKEN = re.compile(
    r"""<!(?=--).*?(?:-->|\Z)
      | <(?P<slash>/?)(?P<tag>[a-zA-Z][^\s/>]*+)
         (?P<rest>(?:[^>=]++|=\s*+(?:"[^"]*+"?|'[^']*+'?)?)*+)>?
      | <[!?/][^>]*+>?
      | (?P<text>.[^<]*+)""",
    re.DOTALL | re.VERBOSE,
)
ATTRIBUTE = re.compile(r"""([^\s=/]++)(?:\s*+=\s*+(?:"([^"]*+)"?|'([^']*+)'?|(\S*+)))?""")
CODE_ENDS = {tag: re.compile(rf"</{tag}[\s/>]|\Z", re.IGNORECASE) for tag in ("script", "style")}
# Longer than any character's number, and `int` refuses very long ones.
HUGE_REFERENCE = re.compile(r"&#\d{20,}")


def tokens(html: str) -> Iterator[tuple[Kind, str, str]]:
    """The kind, the tag's name or the text, and a start tag's attributes. Code is left out."""
    position = 0
    while token := TOKEN.match(html, position):
        position = token.end()
        if token["text"]:
            yield "text", _unescaped(token["text"]), ""
        elif tag := (token["tag"] or "").lower():
            if token["slash"]:
                yield "end", tag, ""
            elif token["rest"].endswith("/") and tag in ("svg", *CODE_ENDS):
                continue  # empty, as XML writes it
            elif tag in CODE_ENDS and (end := CODE_ENDS[tag].search(html, position)):
                position = end.start()
            else:
                yield "start", tag, token["rest"]


def attribute(attributes: str, name: str) -> str:
    for found in ATTRIBUTE.finditer(attributes):
        if found[1].lower() == name:
            value = found[2] or found[3] or found[4] or ""
            # In a URL, "&copy=1" is a parameter and not a sign.
            return _unescaped(re.sub(r"&(?=\w+=)", "&amp;", value))
    return ""


def _unescaped(text: str) -> str:
    return unescape(HUGE_REFERENCE.sub("\ufffd", text)) if "&" in text else text
