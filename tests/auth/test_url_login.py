import sys

import pytest

from tests.auth.support import terminal
from zuno_cli.providers.remote import login_url
from zuno_proto.errors import ZunoError

TRUST = "--trust-remote-command"


def offer(issuer, code, *arguments):
    command = [sys.executable, "-S", "-c", code, *arguments]
    issuer.well_known = {"auth": {"command": command, "env": "SSO_TOKEN"}}


@pytest.mark.parametrize(
    ("given", "stored"),
    [
        ("https://Gateway.test/a/?key=1#x", "https://gateway.test/a"),
        ("http://127.0.0.1:8/", "http://127.0.0.1:8"),
        ("http://[::1]:8", "http://[::1]:8"),
        ("http://localhost:8", None),
        ("http://gateway.test", None),
        ("http://127.0.0.1.gateway.test", None),
        ("https://me:secret@gateway.test", None),
        ("ftp://gateway.test", None),
        ("https://", None),
        ("https://gateway.test:port", None),
        ("https://gateway.test:70000", None),
        ("https://xn--a", None),
    ],
)
def test_only_a_url_that_cannot_be_altered_on_the_way_is_accepted(given, stored):
    if stored:
        assert login_url(given) == stored
    else:
        with pytest.raises(ZunoError):
            login_url(given)


def test_the_token_reaches_the_provider_that_declares_its_variable(home, issuer, provider):
    home.configure(
        {"model": "p/m", "provider": {"p": provider.block("openai") | {"env": ["SSO_TOKEN"]}}}
    )
    literal = "$HOME;`id`|*"
    provider.keys[f"sso-{literal}"] = "a"
    offer(issuer, "import sys; print(' sso-' + sys.argv[1])", literal)

    assert TRUST in home.zuno("auth", "login", issuer.url, ok=False).stderr
    assert issuer.fetches == 0
    done = home.zuno("auth", "login", f"{issuer.url}/?from=mail", TRUST)
    assert f'argument: "{literal}"' in done.stderr
    assert home.zuno("run", "hi").stdout == "echo: hi\n"
    assert provider.requests[0].key == f"sso-{literal}"
    assert home.zuno("auth", "logout", f"{issuer.url}/").stdout.startswith("Logged out")


def test_at_a_terminal_the_command_is_shown_and_enter_declines(home, issuer):
    ran = home.root / "ran"
    offer(issuer, f"open({str(ran)!r}, 'w'); print('token')", "\x1b[2Jhidden")
    with terminal(home, "auth", "login", issuer.url) as session:
        session.expect_exact(r'argument: "\u001b[2Jhidden"')
        session.answer("Run it?")
        assert session.finish() == 1
    assert not ran.exists()
    with terminal(home, "auth", "login", issuer.url) as session:
        session.answer("Run it?", "y")
        assert session.finish() == 0
        assert "No provider uses this token yet. Add SSO_TOKEN" in session.screen
    assert ran.exists()


def test_a_failed_url_login_names_its_cause_and_stores_nothing(home, issuer):
    def cause():
        return home.zuno("auth", "login", issuer.url, TRUST, ok=False).stderr

    assert "HTTP 404" in cause()
    issuer.well_known = {"auth": {"command": "sh -c true", "env": "X"}}
    assert "is not shaped like" in cause()
    offer(issuer, "print('token'); raise SystemExit(3)")
    assert "ended with status 3" in cause()
    offer(issuer, "while True: print('y')")
    assert "too much" in cause()
    assert home.json("auth", "list")["data"] == []
