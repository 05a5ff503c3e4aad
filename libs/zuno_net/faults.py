"""The network's exceptions, translated once into words that hold no secret."""

import os
import socket
import ssl
import zlib

from httptools import HttpParserError

from zuno_net.proxies import public_form

CONNECT_SECONDS = 30.0

# A damaged or closing connection, rather than a peer that will not agree.
PASSING_TLS_FAULTS = ("BAD_RECORD_MAC", "CLOSE_NOTIFY", "UNEXPECTED_EOF", "INTERNAL_ERROR")


class NetworkError(Exception):
    """`lasting` means that a peer said no, so trying again would get the same answer."""

    def __init__(self, message: str, *, lasting: bool = False) -> None:
        super().__init__(message)
        self.lasting = lasting


class NotHttp(NetworkError):
    """Whatever answered does not speak HTTP, or broke its rules."""


# What connecting can raise. TimeoutError is an OSError, and a UnicodeError is about a host's name.
FOREIGN = (OSError, EOFError, UnicodeError)


def translate(error: BaseException, url: str, proxy: str | None) -> NetworkError:
    where = public_form(url) + (f" through the proxy {public_form(proxy)}" if proxy else "")
    cause, lasting = _cause(error)
    kind = NotHttp if isinstance(error, HttpParserError) else NetworkError
    return kind(f"The connection to {where} failed: {cause}.", lasting=lasting)


def _cause(error: BaseException) -> tuple[str, bool]:
    match error:
        case NetworkError():
            return str(error)[0].lower() + str(error)[1:].removesuffix("."), error.lasting
        case ssl.SSLCertVerificationError():
            advice = "For a private authority, set SSL_CERT_FILE"
            return f"its certificate was refused ({error.verify_message}). {advice}", True
        case ssl.SSLEOFError() | ssl.SSLZeroReturnError():
            return "its TLS session was closed", False
        case ssl.SSLError():
            passing = any(word in str(error) for word in PASSING_TLS_FAULTS)
            return f"TLS broke down ({getattr(error, 'reason', None)})", not passing
        case TimeoutError():
            return "it timed out", False
        case UnicodeError():
            return "the host name is not valid", True
        case socket.gaierror():
            return "the host name was not found", False
        case OSError(errno=int(number)):
            return os.strerror(number).lower(), False
        case HttpParserError():
            return "the answer is not valid HTTP", False
        case zlib.error():
            return "the answer's compressed data is damaged", False
    return "it was closed early", False
