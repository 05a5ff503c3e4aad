"""What the model reads when it calls webfetch."""

import subprocess
import sys
import tracemalloc
from functools import partial

import pytest
from hypothesis import given
from hypothesis import strategies as st

from zuno_net import public
from zuno_routing import webfetch
from zuno_routing.webfetch.readable import readable

HTML = """<!doctype html><html><head><title>Tea &amp; cake</title>
<style>p { color: red }</style><script>if (a < b) document.write("<p>no")</script></head>
<body><![if !IE]><h1>The <em>menu</em></h1><!-- <p>hidden --><svg/>
<p>Served
   daily, see <a href="../hours?a=1&amp;b&copy=2" title="a > b"> our hours</a>.<a href="/empty"></a>
<svg><svg></svg><title>icon</title></svg><a href="javascript:go()">Order</a><br>by phone
<ul><li>Green<li></li><li><p>Black <img alt="(strong)" src="x.png"></ul>
<table><tr><th>Size<th>Price<tr><td>Pot<td>3</table>
<pre>brew(
    <b>3</b>)</pre>Q&A"""
TEXT = """Tea & cake

# The menu

Served daily, see [our hours](https://site.test/hours?a=1&b&copy=2). Order
by phone

- Green

- Black (strong)

Size | Price
Pot | 3

```
brew(
    3)
```

Q&A"""


@pytest.fixture
def run(web, monkeypatch):
    monkeypatch.setattr(public, "fetch", partial(public.fetch, resolve=web.resolve))
    return lambda url="https://site.test/": webfetch.run({"url": url}, web.env)


async def test_html_comes_back_as_text_with_its_structure(web, run):
    web.page("/", status=302, location="/tea/menu")
    web.page("/tea/menu", HTML.encode(), content_type="text/html")
    assert await run() == (f"https://site.test/tea/menu (HTTP 200)\n\n{TEXT}", False)


@pytest.mark.parametrize(
    ("body", "content_type", "text"),
    [
        ("\ufeff雪\r\n<b>\0\x1b[2J".encode(), "text/plain", "雪\n<b>[2J"),
        (b'{"a": 1}', "application/problem+json", '{"a": 1}'),
        (b"caf\xe9", 'Text/HTML; Charset="ISO-8859-1"', "café"),
        ("<meta charset=gbk>雪".encode("gbk"), "text/html", "雪"),
        (b"1 < 2 &#" + b"9" * 5000, "text/html", "1 < 2 \ufffd"),
        (b"a\xffb", "", "a\ufffdb"),
    ],
)
def test_text_is_decoded_as_declared_and_holds_no_control_characters(body, content_type, text):
    assert readable(body, content_type, "https://site.test/", 100) == text


@pytest.mark.parametrize("kind", ["text/plain", "text/html"])
async def test_a_long_page_is_cut_and_says_so(web, run, kind):
    web.page("/", b"<p>word " * 100_000, content_type=kind)
    output, failed = await run()
    assert not failed and output.endswith("the rest was left out.]")
    assert 100_000 < len(output) < 100_100


async def test_every_failure_is_a_result_for_the_model(web, run):
    web.page("/missing", b"<h1>No such page</h1>", 404, content_type="text/html")
    web.page("/busy", status=503)
    web.page("/photo", b"\x89PNG", content_type="image/png")
    web.page("/odd", b"a", content_type="text/plain; charset=punycode")
    for url, cause in {
        "https://site.test/missing": "(HTTP 404)\n\n# No such page",
        "https://site.test/busy": "(HTTP 503)",
        "https://site.test/photo": "image/png",
        "https://site.test/odd": "punycode",
        f"http://127.0.0.1:{web.plain_port}/": "not on the public internet",
        7: "needs `url`",
    }.items():
        output, failed = await run(url)
        assert failed and cause in output
    assert len(web.heads) == 4
    web.env["ALL_PROXY"] = "gopher://me:hunter2@proxy.test"
    output, failed = await run()
    assert failed and "ALL_PROXY" in output and "hunter2" not in output


TOKENS = [
    *"<>&;\"'=/![]-# \n\0a",
    "<pre>",
    "</pre>",
    "<a href=",
    "</a>",
    "<svg>",
    "&#",
    "//[",
    "<li>",
]


@given(st.lists(st.sampled_from(TOKENS)), st.text(max_size=30))
def test_any_markup_gives_printable_text(tokens, parameter):
    text = readable("".join(tokens).encode(), f"text/html; x{parameter}", "https://site.test/", 50)
    assert b"\0" not in text.encode()


@pytest.mark.parametrize("unclosed", [b"<a ", b"<a b=c ", b"<a b='", b"<!--", b"</", b"<script>"])
def test_unclosed_markup_costs_no_more_memory_than_a_few_copies(unclosed):
    body = b"text" + unclosed * (2**20 // len(unclosed))
    tracemalloc.start()
    text = readable(body, "text/html", "https://site.test/", 100)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert text == "text" and peak < 8 * 2**20


def test_a_turn_that_fetches_nothing_loads_no_network_code():
    code = "import sys, zuno_routing.webfetch; sys.exit('zuno_net.public' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
