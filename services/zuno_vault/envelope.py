"""Envelope encryption with AES-256-GCM. No I/O.

Each write has a data key of its own, which the vault's key wraps. Both layers authenticate the
slot, so a ciphertext that is moved to another owner or provider does not open.
"""

import hashlib
import json
import os
from typing import NamedTuple

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from zuno_proto.vault import Slot

KEY_BYTES = 32
NONCE_BYTES = 12
FORMAT = b"\x01"


class Damaged(Exception):
    """The bytes were changed, or sealed for another slot."""


class Envelope(NamedTuple):
    wrapped_key: bytes
    ciphertext: bytes


def new_key() -> bytes:
    return os.urandom(KEY_BYTES)


def key_id(key: bytes) -> str:
    """Names a key without revealing it."""
    return hashlib.sha256(b"zuno vault key id\0" + key).hexdigest()[:16]


def seal(key: bytes, slot: Slot, secret: bytes) -> Envelope:
    data_key = new_key()
    return Envelope(_encrypt(key, slot, data_key), _encrypt(data_key, slot, secret))


def unseal(key: bytes, slot: Slot, envelope: Envelope) -> bytes:
    return _decrypt(_decrypt(key, slot, envelope.wrapped_key), slot, envelope.ciphertext)


def _encrypt(key: bytes, slot: Slot, plain: bytes) -> bytes:
    nonce = os.urandom(NONCE_BYTES)
    return FORMAT + nonce + AESGCM(key).encrypt(nonce, plain, _binding(slot))


def _decrypt(key: bytes, slot: Slot, sealed: bytes) -> bytes:
    header = len(FORMAT) + NONCE_BYTES
    if len(sealed) < header or sealed[: len(FORMAT)] != FORMAT:
        raise Damaged
    try:
        return AESGCM(key).decrypt(sealed[len(FORMAT) : header], sealed[header:], _binding(slot))
    except InvalidTag:
        raise Damaged from None


def _binding(slot: Slot) -> bytes:
    return FORMAT + json.dumps([slot.owner, slot.provider]).encode()
