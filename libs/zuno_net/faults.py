"""The network's exceptions, translated once into words that hold no secret.

aiohttp's own messages can quote a URL with its query, a proxy's password or a response's bytes.
"""

import os
import socket
import ssl

import aiohttp
import aiohttp_socks
from aiohttp.http import HttpProcessingError

from zuno_net.proxies import public_form

CONNECT_SECONDS = 30.0

# What connecting, sending or reading can raise. TimeoutError is an OSError.
FOREIGN = (
    aiohttp.ClientError,
    HttpProcessingError,
    OSError,
    EOFError,
    UnicodeError,
    aiohttp_socks.ProxyError,
    aiohttp_socks.ProxyConnectionError,
    aiohttp_socks.ProxyTimeoutError,
)

# A proxy's answers that another try may change. 501 says that it has no CONNECT at all.
PASSING_CONNECT_STATUSES = frozenset({408, 429, *range(500, 600)}) - {501}
# A general failure, an unreachable network or host, a refusal, an expiry.
PASSING_SOCKS5_REPLIES = frozenset({0x01, 0x03, 0x04, 0x05, 0x06})
PASSING_SOCKS4_REPLIES = frozenset({0x5B})  # "rejected or failed"
# A damaged or closing connection, rather than a peer that will not agree.
PASSING_TLS_FAULTS = ("BAD_RECORD_MAC", "CLOSE_NOTIFY", "UNEXPECTED_EOF", "INTERNAL_ERROR")


class NetworkError(Exception):
    """`lasting` means that a peer said no, so trying again would get the same answer."""

    def __init__(self, message: str, *, lasting: bool = False) -> None:
        super().__init__(message)
        self.lasting = lasting


def translate(error: BaseException, url: str, proxy: str | None) -> NetworkError:
    where = public_form(url) + (f" through the proxy {public_form(proxy)}" if proxy else "")
    cause, lasting = _cause(error)
    return NetworkError(f"The connection to {where} failed: {cause}.", lasting=lasting)


def _cause(error: BaseException) -> tuple[str, bool]:
    match error:
        case aiohttp.ClientConnectorCertificateError():
            return _cause(error.certificate_error)
        case aiohttp.ClientConnectorError():
            return _cause(error.os_error)
        case aiohttp.ClientOSError(__cause__=ssl.SSLError() as inner):
            return _cause(inner)
        case ssl.SSLCertVerificationError():
            advice = "For a private authority, set SSL_CERT_FILE"
            return f"its certificate was refused ({error.verify_message}). {advice}", True
        case ssl.SSLEOFError() | ssl.SSLZeroReturnError():
            return "its TLS session was closed", False
        case ssl.SSLError():
            passing = any(word in str(error) for word in PASSING_TLS_FAULTS)
            return f"TLS broke down ({getattr(error, 'reason', None)})", not passing
        case aiohttp.ClientHttpProxyError(status=status):
            lasting = status not in PASSING_CONNECT_STATUSES
            return f"the proxy answered CONNECT with status {status}", lasting
        case aiohttp_socks.ProxyError(error_code=None):
            # The library gives a refused login no code, like a proxy that merely hung up.
            if str(error).startswith(("Username and password", "No acceptable authentication")):
                return "the proxy refused the user name and password", True
            return "the proxy hung up, or does not speak SOCKS", False
        case aiohttp_socks.ProxyError(error_code=code):
            lasting = code not in PASSING_SOCKS4_REPLIES | PASSING_SOCKS5_REPLIES
            return f"the proxy said no ({error})", lasting
        case aiohttp_socks.ProxyConnectionError():
            return "the proxy could not be reached", False
        case TimeoutError() | aiohttp_socks.ProxyTimeoutError():
            return "it timed out", False
        case UnicodeError():
            return "the host name is not valid", True
        case socket.gaierror():
            return "the host name was not found", False
        case OSError(errno=int(number)):
            return os.strerror(number).lower(), False
        case aiohttp.ClientResponseError() | HttpProcessingError():
            return "the answer is not valid HTTP", False
        case aiohttp.InvalidURL() | aiohttp.NonHttpUrlClientError():
            return "that is not an http or https URL", True
    return "it was closed early", False
