import random

import pytest

from zuno_bus.splitter import Splitter

TRICK = b"\r\nMSG a 1 1\r\nx\r\n"
OURS = [
    (b"MSG a.b 1 2\r\nhi\r\n", ("a.b", "", b"hi")),
    (b"MSG a.b 1 inbox.x 0\r\n\r\n", ("a.b", "inbox.x", b"")),
    (b"MSG a\f 1 \v\rx 2\r\nhi\r\n", ("a\f", "\v\rx", b"hi")),
    (b"MSG 7 1 8 2\r\nhi\r\n", ("7", "8", b"hi")),
    (b"MSG a 1 %d\r\n%b\r\n" % (len(TRICK), TRICK), ("a", "", TRICK)),
    (b"HMSG a 1 16 16\r\nNATS/1.0 503\r\n\r\n\r\n", ("a", "", b"")),
    (b"HMSG a 1  16 16\r\nNATS/1.0 503\r\n\r\n\r\n", ("a", "", b"")),
    (b"HMSG a 1 9 12 14\r\nNATS/1.0\r\n\r\nhi\r\n", ("a", "9", b"hi")),
]
OTHERS = [
    b"PING\r\n",
    b'INFO {"max_payload":1}\r\n',
    b"-ERR 'Permissions Violation for Publish to \"MSG\"'\r\n",
    b"MSG a 2 %d\r\n%b\r\n" % (len(TRICK), TRICK),
]


def test_messages_and_all_else_come_apart_however_the_bytes_are_cut():
    chance = random.Random(1)
    for _ in range(500):
        sent = chance.choices([*OURS, *((other, other) for other in OTHERS)], k=8)
        data, got = b"".join(raw for raw, _ in sent), []
        splitter = Splitter({1: lambda *message, got=got: got.append(message)}, got.append)
        while data:
            size = chance.choice((1, 2, 7, 30, 1000))
            splitter.feed(data[:size])
            data = data[size:]
        assert got == [wanted for _, wanted in sent]


def test_a_message_that_cannot_be_read_costs_no_other():
    got = []
    Splitter({1: lambda *message: got.append(message)}, got.append).feed(
        b"MSG \xff 1 0\r\n\r\n" + OURS[0][0]
    )
    assert got == [OURS[0][1]]


def test_a_payload_never_passes_for_a_message():
    got = []
    splitter = Splitter({1: lambda *message: got.append(message)}, got.append)
    with pytest.raises(ValueError, match="no size"):
        splitter.feed(b"MSG a b c d e\r\n" + OURS[0][0])
    assert got == []
