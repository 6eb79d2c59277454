"""The task check beside real callers' own feedback, on DSTC2's calls.

python -m benchmarks.task_check DOMAIN_FOLDER DSTC2_ARCHIVE
"""

import json
import sys
from pathlib import Path

from app.services.studies.report import ROW_LABELS, in_words, perception_table
from policy_core.acts import NAME, Acts
from policy_core.domain.folder import load_domain
from policy_core.domain.model import Domain
from policy_core.language.corpora import read_corpus, read_dstc2_calls
from policy_core.simulation.goals import Completion, Goal, TaskCheck


def _with_whole_values(domain: Domain, acts: Acts) -> Acts:
    """DSTC2's logs cut a value off at its first comma, so "c.b 2, 1 a.b" is there as "c.b 2"."""
    name = next((act.value for act in acts if act.act == "offer"), None)
    row = next((row for row in domain.rows if row[NAME] == name), {})
    return tuple(
        act._replace(value=row[act.slot])
        if act.slot in row and row[act.slot].partition(",")[0] == act.value
        else act
        for act in acts
    )


def check_calls(domain: Domain, corpus: Path) -> list[tuple[bool, Completion]]:
    labels = (json.loads(files["label.json"]) for files in read_dstc2_calls(corpus).values())
    tasks = {label["session-id"]: label["task-information"] for label in labels}
    rated = []
    for call in read_corpus(corpus, domain):
        task = tasks[call.id]
        goal = Goal(dict(task["goal"]["constraints"]), tuple(task["goal"]["request-slots"]))
        check = TaskCheck(domain, goal)
        for turn in call.turns:
            check.hear(_with_whole_values(domain, turn.system_acts))
        rated.append((task["feedback"]["success"], check.completion()))
    return rated


if __name__ == "__main__":
    table = perception_table(check_calls(load_domain(Path(sys.argv[1])), Path(sys.argv[2])))
    for row, label in ROW_LABELS.items():
        print(f"{label:<30}{in_words(table[row])}")
