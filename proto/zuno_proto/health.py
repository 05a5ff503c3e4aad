"""What every replica says about itself."""

from pydantic import Field

from zuno_proto.base import Empty, Model
from zuno_proto.subjects import SERVICES, Endpoint, Service

LATENCY_BUCKETS = (0.005, 0.025, 0.1, 0.5, 2.5, 10.0, 60.0, 300.0)


class Tally(Model):
    """The requests of one endpoint that ended one way."""

    endpoint: str
    outcome: str
    seconds: float
    buckets: list[int] = Field(description="One count for each latency bucket, then the slower.")


class Check(Model):
    name: str
    ok: bool
    vital: bool = Field(True, description="The replica is not ready while a vital check fails.")
    detail: str = Field(description="What was found or, on failure, how to fix it.")


class Replica(Model):
    service: Service
    instance: str
    version: str
    started_ms: int
    active: int
    tasks: int
    checks: list[Check]
    tallies: list[Tally]

    @property
    def ready(self) -> bool:
        return all(check.ok for check in self.checks if check.vital)


STATUS = {
    service: Endpoint(service, "status", Empty, Replica, ("api", "team"), timeout=5)
    for service in SERVICES
}
