"""The ledger of sealed reasoning: what each value was issued for, and whether it may open."""

import base64
import json
import secrets
from dataclasses import dataclass

from tests.standins.request import Refusal

MISMATCH = "reasoning_replay_context_mismatch"


@dataclass
class Seal:
    value: str
    wire: str
    model: str
    account: str
    bound: dict  # what else its wire binds


class Ledger(dict):
    def issue(self, request, **bound):
        # Base64 with both of the characters that a careless re-encoding would change.
        value = base64.b64encode(b"\xfb\xff\xbf" + secrets.token_bytes(25)).decode()
        self[value] = Seal(value, request.wire, request.model, request.account, bound)
        request.issued.append(value)
        return value

    def open(self, request, value, where):
        """Return what the value binds, if this request may use it at all."""
        seal = self.get(value)
        if seal is None:
            raise Refusal(f"{where}: the seal could not be verified.", "invalid_encrypted_content")
        for name in ("wire", "model", "account"):
            same(name, getattr(seal, name), getattr(request, name), where)
        return seal.bound


def same(what, sealed, sent, where):
    if sealed != sent:
        raise Refusal(f"{where}: sealed over the {what} {sealed!r}, sent with {sent!r}.", MISMATCH)


def by_value(arguments):
    try:
        return json.dumps(json.loads(arguments or "{}"), sort_keys=True)
    except ValueError:
        return arguments


def transcript(output):
    """Texts and (id, name, arguments object) calls as one string, for the wires that sign.

    Those wires have callers drop blank text and merge neighbouring messages, so they look for the
    sealed transcript inside the one that was sent.
    """
    return "".join(
        part.strip() if isinstance(part, str) else f"<{json.dumps(part, sort_keys=True)}>"
        for part in output
    )


def check_signed(bound, thought, following, where):
    same("reasoning", bound["thought"], thought, where)
    same("output", bound["following"], transcript(following)[: len(bound["following"])], where)
