"""Figures from the store, for the dashboard and for `companion status`."""

import time
from typing import Any

import numpy as np
from sqlalchemy import Connection, func, select

from app.db.tables import dialogues, learning_queue, lessons, policies, policy_versions
from app.services.lines import Line, active_line
from policy_core.experiments.metrics import moving_success, risk_index

SAFE_SUCCESS = 0.65
WINDOW = 250
MOST_POINTS = 600
WORKER_SILENCE = 30.0


def status(connection: Connection) -> dict[str, Any]:
    totals = select(
        func.count().label("dialogues"),
        func.coalesce(func.sum(dialogues.c.turns), 0).label("turns"),
        func.count(dialogues.c.ended_at).label("ended"),
        func.count(dialogues.c.rating).label("rated"),
        func.count().filter(dialogues.c.trained).label("trained_dialogues"),
        select(func.count(learning_queue.c.dialogue_id.distinct()))
        .scalar_subquery()
        .label("awaiting_training"),
        select(func.count()).select_from(lessons).scalar_subquery().label("teacher_turns"),
    )
    line = active_line(connection)
    return dict(connection.execute(totals).mappings().one()) | {
        "policy_version": line.serving_version if line else 0,
        "latest_version": line.latest_version if line else 0,
        "budget": line.budget if line else 0,
        "budget_used": line.budget_used if line else 0,
    }


def dashboard(connection: Connection, line: Line) -> dict[str, Any]:
    of_line = dialogues.c.policy_id == line.id
    success = func.coalesce(dialogues.c.verdict, dialogues.c.rating)
    judged = select(success).where(of_line, success.is_not(None))
    outcomes = list(connection.scalars(judged.order_by(dialogues.c.ended_at, dialogues.c.id)))
    curve = np.asarray(moving_success(outcomes, WINDOW)) if outcomes else np.zeros(0)
    shown = np.unique(np.linspace(0, len(curve) - 1, min(len(curve), MOST_POINTS)).astype(int))
    started, ended = connection.execute(
        select(func.count(), func.count(dialogues.c.ended_at)).where(of_line)
    ).one()
    seen_at = connection.scalar(select(policies.c.worker_seen_at).where(policies.c.id == line.id))
    serving = select(*policy_versions.c["trained_dialogues", "simulated_success"]).filter_by(
        policy_id=line.id, number=line.serving_version
    )
    return {
        "curve": {"dialogues": (shown + 1).tolist(), "success": curve[shown].tolist()},
        "threshold": SAFE_SUCCESS,
        "window": WINDOW,
        "risk_index": risk_index(outcomes, SAFE_SUCCESS) if outcomes else None,
        "rated": len(outcomes),
        "unrated": ended - len(outcomes),
        "open": started - ended,
        "budget": line.budget,
        "budget_used": line.budget_used,
        "scheme": line.scheme,
        "policy_version": line.serving_version,
        "serving": dict(connection.execute(serving).mappings().one()),
        "worker_running": seen_at is not None and time.time() - seen_at < WORKER_SILENCE,
    }
