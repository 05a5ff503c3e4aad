import pytest

from tests.auth.issuer import Issuer


@pytest.fixture
def issuer(home, provider):
    """With `openai` configured to log in there, and to reach the stand-in either way."""
    with Issuer(provider.keys) as started:
        options = {
            "oauthIssuer": started.url,
            "chatgptBaseURL": f"{provider.url}/backend-api/codex",
        }
        block = provider.block("openai", "responses", temperature=0.2, **options)
        block["models"]["m"]["temperature"] = True
        home.configure({"model": "openai/m", "provider": {"openai": block}})
        yield started
        started.may_answer.set()
    assert started.complaints == []
