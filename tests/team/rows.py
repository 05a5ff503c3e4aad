"""Usage rows, as routing would send them."""

import os
from datetime import datetime

from zuno_proto.usage import UsageRow


def at(moment):
    return int(datetime.fromisoformat(moment + "+00:00").timestamp() * 1000)


def row(member_id, time_ms, **fields):
    counts = "input output reasoning cache_read cache_write estimated_tokens estimated_nanos"
    plain = dict.fromkeys([*counts.split(), "cost_nanos", "duration_ms"], 0)
    plain |= dict.fromkeys(("alias", "session", "error", "first_token_ms"))
    plain |= {"model": "p/m", "purpose": "client", "status": "ok", "attempts": 1}
    ids = {"id": f"use_{time_ms:012x}{os.urandom(8).hex()}", "request_id": "r", "token_id": "t"}
    return UsageRow(member_id=member_id, time_ms=time_ms, **ids | plain | fields)
