"""What a study found: the table of Gašić et al. 2011 for each arm, and success over time."""

from collections import defaultdict
from typing import Any

from sqlalchemy import Connection, Row, Select, select

from app.db.study_tables import attempts, enrolments, tasks
from app.db.tables import dialogues, policies
from app.services.charts import points_to_draw
from app.services.domains import load_stored_domain
from app.services.episodes import load_episodes
from app.services.intervals import rate_of
from app.services.lines import active_line
from app.services.refusals import Conflict
from app.services.studies.plans import Study
from policy_core.episode import Episode
from policy_core.experiments.metrics import WINDOW, moving_success
from policy_core.simulation.goals import Completion
from policy_core.turn import Pipeline

BATCH = 500
ROW_LABELS = {
    "positive_feedback": "Positive feedback",
    "full_completion": "Fully completed",
    "partial_completion": "At least partly completed",
    "feedback_if_completed": "p(feedback | completed)",
    "feedback_if_not_completed": "p(feedback | not completed)",
}


def dialogues_of(study: Study) -> Select[Any]:
    """The study's scored dialogues in the order that they ended, less those that were excluded."""
    return (
        select(*dialogues.c["id", "policy_id", "rating", "simulated"], attempts.c.completion)
        .join_from(attempts, dialogues)
        .join_from(attempts, tasks)
        .join_from(tasks, enrolments)
        .where(enrolments.c.study_id == study.id, attempts.c.completion.is_not(None))
        .where(dialogues.c.excluded.is_(None))
        .order_by(dialogues.c.ended_at)
    )


def study_report(connection: Connection, study: Study) -> dict[str, Any]:
    by_arm: defaultdict[tuple[int, bool], list[Row[*tuple[Any, ...]]]] = defaultdict(list)
    for row in connection.execute(dialogues_of(study)):
        by_arm[row.policy_id, row.simulated].append(row)
    names = {row.id: row.name for row in connection.execute(select(policies.c.id, policies.c.name))}
    arms = [
        {"arm": names[arm], "simulated": simulated} | _arm_report(rows)
        for (arm, simulated), rows in sorted(by_arm.items())
    ]
    return {"study": study.plan.name, "window": WINDOW, "arms": arms}


def rated_episodes(connection: Connection, study: Study) -> tuple[Pipeline, list[Episode]]:
    """The study's rated dialogues that have the main arm's slots, and a pipeline for them."""
    main = active_line(connection)
    if main is None:
        raise Conflict("never_served", "This store has no dialogues yet.")
    alike = select(policies.c.id).filter_by(signature=main.signature)
    rated = dialogues_of(study).where(dialogues.c.policy_id.in_(alike))
    ids = connection.scalars(rated.where(dialogues.c.rating.is_not(None))).all()
    batches = (ids[start : start + BATCH] for start in range(0, len(ids), BATCH))
    episodes = [episode for batch in batches for episode in load_episodes(connection, batch)]
    pipeline = Pipeline(load_stored_domain(connection, main.domain_id))
    return pipeline, [e for e in episodes if e.steps and e.rating is not None]


def perception_table(rated: list[tuple[bool, Completion]]) -> dict[str, dict[str, Any]]:
    """What people said beside what happened: each row's rate, its 95% interval and its count."""
    full = [(rating, completion is Completion.FULL) for rating, completion in rated]
    rows = {
        "positive_feedback": [rating for rating, _ in full],
        "full_completion": [completed for _, completed in full],
        "partial_completion": [completion is not Completion.NONE for _, completion in rated],
        "feedback_if_completed": [rating for rating, completed in full if completed],
        "feedback_if_not_completed": [rating for rating, completed in full if not completed],
    }
    table = {}
    for name, cases in rows.items():
        value, low, high = rate_of(sum(cases), len(cases)) or (None, None, None)
        table[name] = {"value": value, "low": low, "high": high, "count": len(cases)}
    return table


def in_words(cell: dict[str, Any]) -> str:
    if not cell["count"]:
        return "no dialogues"
    return "{value:.2f} ({low:.2f} to {high:.2f}; n = {count:,})".format(**cell)


def _arm_report(rows: list[Row[*tuple[Any, ...]]]) -> dict[str, Any]:
    rated = [(row.rating, Completion(row.completion)) for row in rows if row.rating is not None]
    series = {
        "subjective": [rating for rating, _ in rated],
        "full": [completion is Completion.FULL for _, completion in rated],
        "partial": [completion is not Completion.NONE for _, completion in rated],
    }
    shown = points_to_draw(len(rated))
    curves = {name: moving_success(v, WINDOW)[shown].tolist() for name, v in series.items()}
    return {
        "rated": len(rated),
        "unrated": len(rows) - len(rated),
        "table": perception_table(rated),
        "curves": {"dialogues": (shown + 1).tolist(), **curves},
    }
