"""The store's state and this process's, in Prometheus's text format."""

import time
from collections.abc import Iterator
from itertools import accumulate

from prometheus_client import REGISTRY, generate_latest
from prometheus_client.core import (
    CounterMetricFamily,
    GaugeMetricFamily,
    HistogramMetricFamily,
    Metric,
)
from prometheus_client.registry import Collector
from sqlalchemy import Connection, func, select

from app.db.tables import learning_queue
from app.services.admin.alerts import alerts
from app.services.admin.dashboard import safety
from app.services.admin.outcomes import Users, has_dialogues, load_outcomes
from app.services.instruments import TURN_SECONDS, TURNED_AWAY
from app.services.lines import Line, active_lines
from policy_core.experiments.metrics import WINDOW

# All gauges: deleting and excluding make even the counts go down.
MEANINGS = {
    "teachers_on_duty": "Teachers on duty.",
    "policy_version": "The version in service.",
    "frozen": "1 if learning is frozen.",
    "budget": "Requests that teachers may answer in all.",
    "budget_used": "Requests that teachers have answered.",
    "learning_queue": "Changes to dialogues that the learner has yet to see.",
    "worker_silence_seconds": "Since a worker last reported.",
    "alert": "1 for each alert that the dashboard shows.",
    "dialogues": "Finished dialogues, by why they ended.",
    "turns": "Turns in finished dialogues.",
    "rated_dialogues": "Finished dialogues with a rating or a verdict.",
    "success_rate": f"Over the last {WINDOW} rated dialogues.",
    "risk_index": "The area between the safety threshold and the success curve.",
}

Sample = tuple[str, dict[str, str], float]


class _Figures(Collector):
    def __init__(self, samples: list[Sample]) -> None:
        self._samples = samples

    def collect(self) -> Iterator[Metric]:
        for name, meaning in MEANINGS.items():
            family = GaugeMetricFamily(f"companion_{name}", meaning)
            for _, labels, value in (sample for sample in self._samples if sample[0] == name):
                family.add_sample(family.name, labels, value)
            yield family
        yield CounterMetricFamily(
            "companion_turned_away", "New dialogues refused under overload.", TURNED_AWAY.count
        )
        bounds = [*map(str, TURN_SECONDS.BOUNDS[:-1]), "+Inf"]
        yield HistogramMetricFamily(
            "companion_turn_seconds",
            "From a turn's arrival to its stored reply, for turns that waited for no teacher.",
            buckets=list(zip(bounds, accumulate(TURN_SECONDS.counts), strict=True)),
            sum_value=TURN_SECONDS.total,
        )


def exposition(connection: Connection, teachers_on_duty: int) -> bytes:
    samples: list[Sample] = [("teachers_on_duty", {}, teachers_on_duty)]
    for line in active_lines(connection):
        samples += [
            (name, {"arm": line.name} | labels, value)
            for name, labels, value in _of_arm(connection, line)
        ]
    return generate_latest(_Figures(samples)) + generate_latest(REGISTRY)


def _of_arm(connection: Connection, line: Line) -> Iterator[Sample]:
    yield "policy_version", {}, line.serving_version
    for name in ("frozen", "budget", "budget_used"):
        yield name, {}, getattr(line, name)
    waiting = select(func.count()).where(learning_queue.c.policy_id == line.id)
    yield "learning_queue", {}, connection.execute(waiting).scalar_one()
    if line.worker_seen_at is not None:
        yield "worker_silence_seconds", {}, time.time() - line.worker_seen_at
    for alert in alerts(connection, line):
        yield "alert", {"code": alert["code"]}, 1
    kinds: tuple[Users, ...] = ("live", "simulated")
    for users in (kind for kind in kinds if has_dialogues(connection, line.id, kind)):
        outcomes, labels = load_outcomes(connection, line.id, users), {"users": str(users)}
        for ending, count in outcomes.endings.items():
            yield "dialogues", labels | {"ending": ending}, count
        yield "turns", labels, outcomes.turns
        yield "rated_dialogues", labels, len(outcomes.successes)
        if len(outcomes.successes):
            yield "success_rate", labels, float(outcomes.successes[-WINDOW:].mean())
            yield "risk_index", labels, safety(outcomes, line)["risk_index"]
