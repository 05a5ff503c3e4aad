"""How subjects are spelled.

    zuno.SERVICE.ENDPOINT.SENDER.TOKEN     a request, for one replica
    ctl.SERVICE.SENDER.TOKEN.INSTANCE      credit, pings, cancels and uploads, for one or `all`
    inbox.SENDER.TOKEN.CONNECTION.CALL     everything that comes back
    news.SERVICE.TOPIC                     a broadcast
    ledger.SERVICE.NAME                    a record for JetStream

SENDER is a service's name or `member`. TOKEN is the id of a member's token, or `_`. NATS lets a
client publish only under its own SENDER and TOKEN, so a service can believe both. The api alone
may name any TOKEN in a request, for the member whose token it has checked.
"""

from typing import Any, NamedTuple

from zuno_proto.subjects import Endpoint, Ledger, Topic

MEMBER = "member"
NOBODY = "_"
EVERY_REPLICA = "all"


class Identity(NamedTuple):
    sender: str
    token: str = NOBODY

    @property
    def inbox(self) -> str:
        """The prefix of the only subjects that this identity can hear."""
        return f"inbox.{self.sender}.{self.token if self.sender == MEMBER else NOBODY}."

    def control(self, service: str, instance: str = EVERY_REPLICA) -> str:
        return f"ctl.{service}.{self.sender}.{self.token}.{instance}"


def request(endpoint: Endpoint[Any, Any], sender: str, token: str) -> str:
    return f"zuno.{endpoint.service}.{endpoint.name}.{sender}.{token}"


def news(topic: Topic[Any]) -> str:
    return f"news.{topic.service}.{topic.name}"


def ledger(book: Ledger[Any]) -> str:
    return f"ledger.{book.service}.{book.name}"
