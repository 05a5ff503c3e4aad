"""What ChatGPT's tokens say about their account. No I/O.

Signatures are not checked: the tokens came straight from the issuer, and only fill in headers.
"""

import base64
import json
import re
from typing import Any

from zuno_auth.entries import OAuth

NAMESPACE = "https://api.openai.com/auth"


def of(token: str) -> dict[str, Any]:
    """Nothing, if the token is opaque."""
    try:
        claims = json.loads(base64.urlsafe_b64decode(token.split(".")[1] + "=="))
        return {**claims.get(NAMESPACE, {}), **claims}
    except (AttributeError, IndexError, RecursionError, TypeError, ValueError):
        return {}


def account_id(token: str) -> str | None:
    match of(token):
        case {"chatgpt_account_id": str(found)} if found:
            return _header_text(found)
        case {"organizations": [{"id": found}, *_]}:
            return _header_text(found)
    return None


def headers(login: OAuth) -> dict[str, str]:
    found = {}
    if account := login.account_id or account_id(login.access):
        found["ChatGPT-Account-Id"] = account
    residency = _header_text(of(login.access).get("chatgpt_compute_residency"))
    if residency and residency != "no_constraint":
        found["x-openai-internal-codex-residency"] = residency
    return found


def _header_text(value: object) -> str | None:
    return value if isinstance(value, str) and re.fullmatch(r"[!-~]{1,256}", value) else None
