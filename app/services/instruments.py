"""What a web process measures of itself, for Prometheus."""

from prometheus_client import Histogram

TURN_SECONDS = Histogram(
    "companion_turn_seconds",
    "From a turn's arrival to its stored reply, for turns that waited for no teacher.",
    buckets=(0.002, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5),
)
