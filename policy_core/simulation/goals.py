"""What a user sets out to do, and whether a dialogue did it."""

from dataclasses import dataclass
from enum import StrEnum
from random import Random

from policy_core.acts import NAME, Acts
from policy_core.domain.model import Domain, RowSet, each_row

MOST_CONSTRAINTS = 4
MOST_REQUESTS = 3
TRIES_AT_A_HOPELESS_WISH = 4


@dataclass(frozen=True, slots=True)
class Goal:
    """Find a thing that meets `constraints`, and learn its value for each of `requests`."""

    constraints: dict[str, str]  # Some row always meets these. Other slots don't matter.
    requests: tuple[str, ...]
    # A slot and value to try first, which nothing matches. `constraints` holds the fallback.
    first_wish: tuple[str, str] | None = None


def draw_goal(domain: Domain, random: Random, hopeless: float = 0.0, by_name: float = 0.0) -> Goal:
    """A goal around a random row. The last two arguments are the chances of each such goal."""
    row = random.randrange(len(domain.rows))
    constraints: dict[str, str] = {}
    filled = [slot for slot in domain.search_slots if domain.values_in(row, slot)]
    if not filled or random.random() < by_name:
        constraints[NAME] = domain.rows[row][NAME]
    else:
        most = min(len(filled), MOST_CONSTRAINTS)
        count = max(random.randint(1, most), random.randint(1, most))
        for slot in random.sample(filled, count):
            constraints[slot] = random.choice(domain.values_in(row, slot))
    askable = [slot for slot in domain.info_slots if slot != NAME]
    askable += [slot for slot in domain.search_slots if slot not in constraints]
    requests = random.sample(askable, min(len(askable), random.randint(1, MOST_REQUESTS)))
    first_wish = None
    if NAME not in constraints and random.random() < hopeless:
        first_wish = _hopeless_wish(domain, random, constraints)
    return Goal(constraints, tuple(requests), first_wish)


def _hopeless_wish(
    domain: Domain, random: Random, constraints: dict[str, str]
) -> tuple[str, str] | None:
    for _ in range(TRIES_AT_A_HOPELESS_WISH):
        slot = random.choice(list(constraints))
        value = random.choice(domain.slots[slot].values)
        if not domain.matching(constraints | {slot: value}):
            return slot, value
    return None


class Completion(StrEnum):
    FULL = "full"  # A thing offered fits, and its every requested value was given correctly.
    PARTIAL = "partial"  # It fits, but a requested value is missing or wrong.
    NONE = "none"


class TaskCheck:
    """Scores a dialogue against a goal, from the system's acts alone."""

    def __init__(self, domain: Domain, goal: Goal) -> None:
        self.domain = domain
        self.goal = goal
        self.name: str | None = None  # The thing last offered.
        self.facts: dict[str, str | None] = {}  # What has been said of it.
        self._facts_by_name: dict[str, dict[str, str | None]] = {}

    def hear(self, system_acts: Acts) -> None:
        for act, slot, value in system_acts:
            if act == "offer" and value is not None:
                self.name = value
                self.facts = self._facts_by_name.setdefault(value, {})
            elif act == "inform" and slot is not None:
                self.facts[slot] = value

    def offered_rows(self) -> RowSet:
        """The rows that the last offer may mean: names can repeat."""
        return 0 if self.name is None else self.domain.rows_with(NAME, self.name)

    def completion(self) -> Completion:
        best = Completion.NONE
        wanted = self.domain.matching(self.goal.constraints)
        for name, facts in self._facts_by_name.items():
            for row in each_row(wanted & self.domain.rows_with(NAME, name)):
                cells = self.domain.rows[row]
                if all(s in facts and facts[s] == cells.get(s) for s in self.goal.requests):
                    return Completion.FULL
                best = Completion.PARTIAL
        return best
