"""Check an AWS Signature Version 4 from the bytes received, without botocore."""

import hashlib
import hmac
import re
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from urllib.parse import parse_qsl, quote

from tests.standins.request import Refusal

ALGORITHM = "AWS4-HMAC-SHA256"
AUTHORIZATION = re.compile(
    ALGORITHM + r" Credential=([^/]+)/(\d{8})/([^/]+)/([^/]+)/aws4_request,"
    r" ?SignedHeaders=([^,]+), ?Signature=([0-9a-f]{64})"
)
# A load balancer rewrites these before the service sees them.
HOP_BY_HOP = {"connection", "keep-alive", "proxy-authorization", "te", "transfer-encoding"}


@dataclass
class Signature:
    key_id: str
    region: str
    service: str
    signed_headers: list
    session_token: str | None


def verify(request, secrets):
    def deny_unless(condition, message, code="InvalidSignatureException"):
        if not condition:
            raise Refusal(message, code, 403)

    match = AUTHORIZATION.fullmatch(request.headers["authorization"])
    deny_unless(match, "The Authorization header is malformed.", "IncompleteSignatureException")
    key_id, day, region, service, signed, given = match.groups()
    names = signed.split(";")
    deny_unless(key_id in secrets, "The access key is not known.", "UnrecognizedClientException")
    services = ("bedrock", "bedrock-mantle") if request.wire == "responses" else ("bedrock",)
    deny_unless(service in services, f"The credential is scoped to the wrong service, {service}.")
    needed = {"host", "x-amz-date"} | {
        name.lower() for name in request.headers if name.lower().startswith("x-amz-")
    }
    deny_unless(needed <= set(names), f"These headers must be signed: {sorted(needed)}.")
    stamp = request.headers.get("x-amz-date", "")
    deny_unless(stamp.startswith(day), "The date in the scope is not that of X-Amz-Date.")
    age = datetime.now(UTC) - datetime.strptime(stamp, "%Y%m%dT%H%M%S%z")
    deny_unless(abs(age) < timedelta(minutes=5), "The signature has expired.")

    def header(name):
        values = [] if name in HOP_BY_HOP else request.headers.getall(name, [])
        return f"{name}:{','.join(' '.join(value.split()) for value in values)}\n"

    query = sorted((quote(k, ""), quote(v, "")) for k, v in parse_qsl(request.query, True))
    canonical = [
        "POST",
        quote(request.path),  # encoded a second time, so an ARN's %3A is signed as %253A
        "&".join(map("=".join, query)),
        "".join(map(header, sorted(names))),
        signed,
        hashlib.sha256(request.raw).hexdigest(),
    ]
    scope = [day, region, service, "aws4_request"]
    digest = hashlib.sha256("\n".join(canonical).encode()).hexdigest()
    key = b"AWS4" + secrets[key_id].encode()
    for step in [*scope, "\n".join([ALGORITHM, stamp, "/".join(scope), digest])]:
        key = hmac.digest(key, step.encode(), "sha256")
    deny_unless(key.hex() == given, "The signature does not match the request that arrived.")
    return Signature(key_id, region, service, names, request.headers.get("x-amz-security-token"))
