"""The replicas' own counts, in Prometheus's text format."""

from collections.abc import Iterator
from itertools import accumulate

from prometheus_client import CollectorRegistry, Metric, generate_latest
from prometheus_client.core import GaugeMetricFamily, HistogramMetricFamily
from prometheus_client.registry import Collector

from zuno_proto.health import LATENCY_BUCKETS, Replica
from zuno_proto.subjects import SERVICES

BOUNDS = [*map(str, LATENCY_BUCKETS), "+Inf"]
REPLICA = ["service", "replica"]


class _Survey(Collector):
    def __init__(self, replicas: list[Replica]) -> None:
        self._replicas = replicas

    def collect(self) -> Iterator[Metric]:
        up = GaugeMetricFamily("zuno_replicas", "Replicas that answered.", labels=["service"])
        active = GaugeMetricFamily("zuno_active_requests", "Requests in hand.", labels=REPLICA)
        tasks = GaugeMetricFamily("zuno_tasks", "Tasks in the process.", labels=REPLICA)
        checks = GaugeMetricFamily("zuno_check_ok", "1 if it passes.", labels=[*REPLICA, "check"])
        seconds = HistogramMetricFamily(
            "zuno_request_seconds", "Finished requests.", labels=[*REPLICA, "endpoint", "outcome"]
        )
        for service in SERVICES:
            up.add_metric([service], sum(each.service == service for each in self._replicas))
        for replica in self._replicas:
            who = [replica.service, replica.instance]
            active.add_metric(who, replica.active)
            tasks.add_metric(who, replica.tasks)
            for check in replica.checks:
                checks.add_metric([*who, check.name], check.ok)
            for tally in replica.tallies:
                buckets = list(zip(BOUNDS, accumulate(tally.buckets), strict=True))
                seconds.add_metric([*who, tally.endpoint, tally.outcome], buckets, tally.seconds)
        yield from (up, active, tasks, checks, seconds)


def render(replicas: list[Replica]) -> bytes:
    registry = CollectorRegistry()
    registry.register(_Survey(replicas))
    return generate_latest(registry)
