"""The proxy contract, as a function of the URL and the environment."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from zuno_net.proxies import proxy_for, public_form
from zuno_proto.errors import ZunoError

A, B = "http://a.test:1", "socks5h://b.test:2"


@pytest.mark.parametrize(
    ("url", "env", "expected"),
    [
        ("https://x.test", {}, None),
        ("https://x.test", {"HTTPS_PROXY": A}, A),
        ("https://x.test", {"https_proxy": A}, A),
        ("https://x.test", {"HTTPS_PROXY": A, "https_proxy": B}, A),
        ("https://x.test", {"HTTPS_PROXY": " ", "https_proxy": B}, B),
        ("https://x.test", {"HTTP_PROXY": A}, None),
        ("http://x.test", {"HTTP_PROXY": A}, A),
        ("http://x.test", {"http_proxy": A}, A),
        ("http://x.test", {"HTTPS_PROXY": A}, None),
        ("https://x.test", {"ALL_PROXY": B}, B),
        ("http://x.test", {"all_proxy": B}, B),
        ("https://x.test", {"https_proxy": A, "ALL_PROXY": B}, A),
        ("https://x.test", {"HTTPS_PROXY": A, "ALL_PROXY": "nonsense://"}, A),
        ("https://x.test", {"ALL_PROXY": B, "no_proxy": "x.test"}, None),
        ("https://x.test", {"HTTPS_PROXY": A, "ALL_PROXY": B, "REQUEST_METHOD": "GET"}, None),
        ("http://x.test", {"HTTP_PROXY": A, "REQUEST_METHOD": ""}, None),
        ("http://127.0.0.1:8080", {"HTTP_PROXY": A}, A),
        ("https://x.test", {"HTTPS_PROXY": " a.test:1/\r\n"}, A),
        ("https://x.test", {"ALL_PROXY": "SOCKS4://u@b.test"}, "socks4://u@b.test:1080"),
        ("https://x.test", {"ALL_PROXY": "https://[::1]"}, "https://[::1]:443"),
    ],
)
def test_the_variables_choose_the_proxy(url, env, expected):
    assert proxy_for(url, env) == expected


@pytest.mark.parametrize(
    ("no_proxy", "direct", "proxied"),
    [
        (
            "corp.test",
            ["corp.test", "a.b.corp.test", "CORP.test."],
            ["notcorp.test", "corp.test.x"],
        ),
        (".corp.test", ["corp.test", "a.corp.test"], ["notcorp.test"]),
        ("*.Corp.Test", ["corp.test", "a.corp.test"], ["notcorp.test"]),
        ("*", ["x.test", "10.0.0.1", "[::1]"], []),
        ("10.1.2.3", ["10.1.2.3", "10.1.2.3:81"], ["110.1.2.3", "10.1.2.30"]),
        ("2.3", [], ["10.1.2.3"]),
        ("127.0.0.0/8", ["127.9.9.9"], ["128.0.0.1", "localhost", "[::1]"]),
        ("10.1.2.3/16", ["10.1.0.1"], ["10.2.0.1"]),
        ("::1", ["[::1]", "[0:0:0:0:0:0:0:1]:81"], ["[::2]", "x.test"]),
        ("[::1]", ["[::1]"], ["[::2]"]),
        ("fd00::/8", ["[fd12::1]"], ["[fe80::1]", "10.0.0.1"]),
        ("x.test:8443,[::1]:81", ["x.test:8443", "[::1]:81"], ["x.test", "[::1]"]),
        ("x.test:443", ["x.test"], ["x.test:8443"]),
        (" a.test , ,b.test c.test,", ["a.test", "b.test", "c.test"], ["d.test"]),
        (",.,/,[,:,10.0.0.0/99", [], ["x.test", "10.0.0.1"]),
    ],
)
def test_no_proxy_exempts_what_it_names_and_nothing_else(no_proxy, direct, proxied):
    env = {"ALL_PROXY": A, "NO_PROXY": no_proxy}
    routes = {host: proxy_for(f"https://{host}/v1", env) for host in direct + proxied}
    assert routes == dict.fromkeys(direct) | dict.fromkeys(proxied, A)


@pytest.mark.parametrize(
    "value",
    ["ftp://me:hunter2@p.test", "http://", "http://p.test:hunter2", "http://me:1/hunter2@p.test"],
)
def test_an_unusable_proxy_is_an_error_that_names_the_variable_and_not_its_value(value):
    with pytest.raises(ZunoError, match="https_proxy is not a proxy URL") as refusal:
        proxy_for("https://x.test", {"https_proxy": value})
    assert "hunter2" not in str(refusal.value)


@given(st.text(), st.text(alphabet="x.est:[]/*, 10f"))
def test_any_variables_give_a_route_or_a_clear_error(proxy, no_proxy):
    try:
        route = proxy_for("https://x.test", {"HTTPS_PROXY": proxy, "NO_PROXY": no_proxy})
    except ZunoError as error:
        assert "HTTPS_PROXY" in error.message
    else:
        assert route is None or "://" in route


def test_the_public_form_of_a_url_has_no_login_path_or_query():
    assert public_form("socks5://me:p@ss@[::1]:9/a?key=k") == "socks5://[::1]:9"
