"""Whose certificates an outbound connection trusts."""

import ssl
from collections.abc import Mapping
from functools import lru_cache

from zuno_proto.errors import Code, ZunoError


def trust(env: Mapping[str, str]) -> ssl.SSLContext:
    """SSL_CERT_FILE and SSL_CERT_DIR if either is set, else the system's authorities."""
    return _context(env.get("SSL_CERT_FILE") or None, env.get("SSL_CERT_DIR") or None)


@lru_cache(maxsize=8)
def _context(file: str | None, folder: str | None) -> ssl.SSLContext:
    system = ssl.get_default_verify_paths()
    if not (file or folder or system.cafile or system.capath):
        # python.org's builds for macOS see no system store.
        import certifi

        file = certifi.where()
    try:
        context = ssl.create_default_context(cafile=file, capath=folder)
    except OSError as error:
        raise ZunoError(
            Code.MISCONFIGURED,
            f"SSL_CERT_FILE names {file}, which cannot be loaded ({error.strerror}). "
            "Point it at a file of PEM certificates, or unset it.",
        ) from None
    context.set_alpn_protocols(["http/1.1"])
    return context
