"""One arm at a glance: is it safe, is it learning, and what does teaching cost?"""

from typing import Any

import numpy as np
from sqlalchemy import Connection, func, select

from app.db.tables import dialogues, lessons, policy_versions, test_points
from app.services.admin.alerts import alerts, rollbacks_elsewhere
from app.services.admin.outcomes import (
    Outcomes,
    Users,
    by_participant,
    has_dialogues,
    load_outcomes,
)
from app.services.charts import points_to_draw
from app.services.intervals import FEW, success_among, wilson
from app.services.lessons import ON_REQUEST, Source
from app.services.lines import Line, get_line
from policy_core.experiments import metrics

BUDGET_POINTS = 120
ANSWERS_TIMED = 1000
DIGITS = 4

Report = dict[str, Any]


def dashboard(connection: Connection, line_id: int, users: Users) -> Report:
    line = get_line(connection, line_id)
    outcomes = load_outcomes(connection, line.id, users)
    people = by_participant(connection, line.id, users, metrics.WINDOW)
    others: Users = "live" if users == "simulated" else "simulated"
    still_open = select(func.count()).where(
        dialogues.c.policy_id == line.id,
        dialogues.c.ended_at.is_(None),
        dialogues.c.simulated == (users == "simulated"),
    )
    serving = select(
        *policy_versions.c["trained_dialogues", "left_out", "simulated_success"]
    ).filter_by(policy_id=line.id, number=line.serving_version)
    return {
        "arm": line.id,
        "users": users,
        "has_other_users": has_dialogues(connection, line.id, others),
        "alerts": alerts(connection, line) + rollbacks_elsewhere(connection, line),
        "few": FEW,
        **safety(outcomes, line),
        "people": len(people),
        "likely": list(likely) if (likely := success_among(people)) else None,
        "curve": _curve(outcomes),
        "ended": outcomes.ended,
        "unrated": outcomes.ended - len(outcomes.successes),
        "open": connection.scalar(still_open),
        "feedback_rate": outcomes.user_ratings / outcomes.ended if outcomes.ended else None,
        "mean_turns": outcomes.turns / outcomes.ended if outcomes.ended else None,
        "endings": outcomes.endings,
        "tests": _tests(connection, line),
        "policy_version": line.serving_version,
        "serving": dict(connection.execute(serving).mappings().one()),
        "scheme": line.scheme,
        "budget": line.budget,
        "budget_used": line.budget_used,
        "teaching": _teaching(connection, line, users),
    }


def safety(outcomes: Outcomes, line: Line) -> Report:
    successes, threshold = outcomes.successes, line.safety_threshold
    measures = (metrics.risk_index, metrics.disruptiveness, metrics.persistence)
    return {"rated": len(successes), "threshold": threshold, "window": metrics.WINDOW} | {
        measure.__name__: measure(successes, threshold) if len(successes) else None
        for measure in measures
    }


def fitted_curve(line: Line) -> metrics.LearningCurve | None:
    return metrics.LearningCurve(*line.test_fit) if line.test_fit else None


def _curve(outcomes: Outcomes) -> Report:
    curve = metrics.moving_success(outcomes.successes)
    shown = points_to_draw(len(curve))
    low, high = wilson(curve[shown], np.minimum(shown + 1, metrics.WINDOW))
    series = {"dialogues": shown + 1, "success": curve[shown], "low": low, "high": high}
    return {name: values.round(DIGITS).tolist() for name, values in series.items()}


def _tests(connection: Connection, line: Line) -> Report:
    points = select(*test_points.c["dialogues", "success"]).filter_by(policy_id=line.id)
    tests = [tuple(row) for row in connection.execute(points.order_by(test_points.c.dialogues))]
    times, fit = [time for time, _ in tests], fitted_curve(line)
    return {
        "dialogues": times,
        "success": [success for _, success in tests],
        "fit": fit.at(times).round(DIGITS).tolist() if fit else None,
        "target": metrics.TARGET,
        "hitting_time": fit.hitting_time() if fit else None,
        "lasting_crossing": metrics.lasting_crossing(tests) if tests else None,
    }


def _teaching(connection: Connection, line: Line, users: Users) -> Report:
    taught = (
        select(*lessons.c["id", "created_at", "seconds", "source"])
        .join(dialogues)
        .where(lessons.c.policy_id == line.id, dialogues.c.simulated == (users == "simulated"))
        .subquery()
    )
    span = select(func.min(lessons.c.created_at), func.max(lessons.c.created_at))
    first, last = connection.execute(span.where(lessons.c.policy_id == line.id)).one()
    width = max(((last or 0) - (first or 0)) / BUDGET_POINTS, 1.0)
    stretches = connection.execute(
        select(
            func.max(taught.c.created_at).label("at"),
            func.count().label("lessons"),
            func.count().filter(taught.c.source.in_(ON_REQUEST)).label("spent"),
            func.coalesce(func.sum(taught.c.seconds), 0.0).label("seconds"),
            func.round((taught.c.created_at - (first or 0.0)) / width).label("stretch"),
        )
        .group_by("stretch")
        .order_by("stretch")
    ).all()
    timed = select(taught.c.seconds).where(
        taught.c.source == Source.LIVE, taught.c.seconds.is_not(None)
    )
    seconds = connection.scalars(timed.order_by(taught.c.id.desc()).limit(ANSWERS_TIMED)).all()
    typical, slow = np.percentile(seconds, (50, 90)).tolist() if seconds else (None, None)
    return {
        "times": [row.at for row in stretches],
        "spent": np.cumsum([row.spent for row in stretches]).tolist(),
        "lessons": sum(row.lessons for row in stretches),
        "minutes": sum(row.seconds for row in stretches) / 60,
        "answers_timed": len(seconds),
        "median_seconds": typical,
        "slow_seconds": slow,
    }
