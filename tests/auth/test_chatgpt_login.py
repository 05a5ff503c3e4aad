"""Both OAuth flows, through the real command."""

import signal
from contextlib import contextmanager

import httpx
import pytest
from filelock import FileLock

from tests.auth.issuer import USER_CODE
from tests.harness import wait_for


@pytest.fixture
def callback_ports(tmp_path_factory):
    """There are only two, so tests that run side by side take turns."""
    with FileLock(tmp_path_factory.getbasetemp().parent / "chatgpt-callback.lock"):
        yield


@contextmanager
def logging_in(home, method):
    with home.spawn("auth", "login", "openai", "--method", method) as process:
        try:
            yield process
        finally:
            process.kill()


def callback_of(process, issuer):
    """Where the issuer sends the browser back to."""
    url = next(line for line in process.stderr if line.startswith(issuer.url))
    return httpx.URL(httpx.get(url.strip(), trust_env=False).headers["location"])


def visit(url):
    return httpx.get(url.copy_with(host="127.0.0.1"), trust_env=False, timeout=60)


def assert_requests_go_to_chatgpt(home, issuer, provider):
    # The stand-in refuses other fields there, and leaves its final output empty.
    assert home.zuno("run", "hello").stdout == "echo: hello\n"
    request, tokens = provider.requests[0], issuer.issued[-1]
    assert (request.path, request.key) == ("/backend-api/codex/responses", tokens["access_token"])
    assert request.headers["chatgpt-account-id"] == "acct-1"
    assert request.headers["x-openai-internal-codex-residency"] == "eu"
    assert not {"metadata", "temperature", "max_output_tokens"} & request.body.keys()
    assert (request.body["store"], provider.refusals) == (False, [])
    assert home.files_holding(tokens["refresh_token"]) == []


def test_browser_login_even_while_another_waits(home, issuer, provider, callback_ports):
    with logging_in(home, "chatgpt-browser") as first:
        abandoned = callback_of(first, issuer)
        with logging_in(home, "BROWSER") as second:
            callback = callback_of(second, issuer)
            assert (abandoned.port, callback.port) == (1455, 1457)
            assert visit(callback.copy_with(path="/favicon.ico")).status_code == 404
            assert "You are logged in" in visit(callback).text
            assert second.wait(60) == 0
            assert second.stdout.read() == "Logged in to openai (personal).\n"

        assert visit(abandoned.copy_set_param("state", "another")).status_code == 400
        assert first.wait(60) == 1
        assert "wrong state" in first.stderr.read()
    assert len(issuer.issued) == 1
    assert_requests_go_to_chatgpt(home, issuer, provider)


def test_a_login_denied_in_the_browser_stores_nothing(home, issuer, callback_ports):
    with logging_in(home, "chatgpt-browser") as process:
        callback = callback_of(process, issuer).copy_remove_param("code")
        visit(callback.copy_set_param("error", "access_denied"))
        assert process.wait(60) == 1
        assert "access_denied" in process.stderr.read()
    assert issuer.issued == []


def test_device_login_then_an_api_key_replaces_it(home, issuer, provider):
    with logging_in(home, "chatgpt-device") as process:
        shown = process.stderr.readline()
        assert f"{issuer.url}/codex/device" in shown
        assert USER_CODE in shown
        wait_for(lambda: issuer.polls)
        issuer.poll_status = 404
        wait_for(lambda: len(issuer.polls) > 1)
        issuer.device_approved = True
        assert process.wait(60) == 0
    assert_requests_go_to_chatgpt(home, issuer, provider)

    home.zuno("auth", "login", "openai", input="test-key")
    home.zuno("run", "again")
    request = provider.requests[-1]
    assert (request.path, request.key) == ("/v1/responses", "test-key")
    assert "chatgpt-account-id" not in request.headers
    assert len(issuer.issued) == 1


def test_device_login_ends_on_a_refusal_and_on_ctrl_c(home, issuer):
    issuer.poll_status = 410
    refused = home.zuno("auth", "login", "openai", "-m", "device", ok=False)
    assert "ChatGPT refused the login (HTTP 410)" in refused.stderr
    issuer.poll_status, issuer.polls = 403, []
    with logging_in(home, "headless") as process:
        wait_for(lambda: issuer.polls)
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 130
        assert "Traceback" not in process.stderr.read()
