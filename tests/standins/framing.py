"""Server-sent events and Amazon's EventStream, and each vendor's error shape."""

import json
import secrets
import struct
from zlib import crc32

SSE = "text/event-stream; charset=utf-8"
EVENT_STREAM = "application/vnd.amazon.eventstream"

# For each status: OpenAI's code, Anthropic's type, Google's status and Amazon's exception.
ERROR_NAMES = {
    400: (None, "invalid_request_error", "INVALID_ARGUMENT", "ValidationException"),
    401: ("invalid_api_key", "authentication_error", "UNAUTHENTICATED", "AccessDeniedException"),
    403: (None, "permission_error", "PERMISSION_DENIED", "AccessDeniedException"),
    404: ("model_not_found", "not_found_error", "NOT_FOUND", "ResourceNotFoundException"),
    429: ("rate_limit_exceeded", "rate_limit_error", "RESOURCE_EXHAUSTED", "ThrottlingException"),
    500: ("server_error", "api_error", "INTERNAL", "InternalServerException"),
    503: ("server_is_overloaded", "overloaded_error", "UNAVAILABLE", "ServiceUnavailableException"),
}
ERROR_NAMES[529] = ERROR_NAMES[503]


class Delta(dict):
    """An event that carries content. Stalls and cuts are placed by counting these."""


def new_id(prefix):
    return prefix + secrets.token_hex(12)


def dump(value):
    return json.dumps(value, ensure_ascii=False, separators=(",", ":")).encode()


def sse(event, name=None):
    return (f"event: {name}\n".encode() if name else b"") + b"data: " + dump(event) + b"\n\n"


def amazon_frame(name, payload, kind="event"):
    """One EventStream message. `kind` is "event" or "exception"."""
    fields = {f":{kind}-type": name, ":content-type": "application/json", ":message-type": kind}
    headers = b"".join(
        bytes([len(key)]) + key.encode() + struct.pack(">BH", 7, len(value)) + value.encode()
        for key, value in fields.items()
    )
    body = dump(payload)
    prelude = struct.pack(">II", 16 + len(headers) + len(body), len(headers))
    message = prelude + struct.pack(">I", crc32(prelude)) + headers + body
    return message + struct.pack(">I", crc32(message))


def _error_name(fault, vendor):
    names = ERROR_NAMES.get(fault.status) or ERROR_NAMES[fault.status // 500 * 100 + 400]
    return fault.code or names[vendor]


def openai_error(fault):
    kind = "server_error" if fault.status >= 500 else "invalid_request_error"
    code = _error_name(fault, 0)
    return {"error": {"message": fault.message, "type": kind, "param": None, "code": code}}


def anthropic_error(fault):
    return {"type": "error", "error": {"type": _error_name(fault, 1), "message": fault.message}}


def google_error(fault):
    status = _error_name(fault, 2)
    return {"error": {"code": fault.status, "message": fault.message, "status": status}}


def amazon_exception(fault):
    name = _error_name(fault, 3)
    return amazon_frame(name[0].lower() + name[1:], {"message": fault.message}, "exception")


def http_error(request, fault):
    """The body and the headers of an error response."""
    if request.host == "bedrock":
        return {"message": fault.message}, {"x-amzn-errortype": _error_name(fault, 3)}
    if request.host == "chatgpt" and fault.code is None:
        return {"detail": fault.message}, {}
    if request.wire == "gemini" or (request.host == "vertex" and fault.status == 401):
        return google_error(fault), {}
    return (anthropic_error if request.wire == "messages" else openai_error)(fault), {}
