"""The named environments: who the simulated users are, and how well they are heard.

Published results depend on every number here. To change one, raise the environment's version.
"""

from dataclasses import dataclass

from policy_core.errors import InputError


@dataclass(frozen=True)
class Habits:
    """How simulated users behave. Each float is a probability."""

    patience: tuple[int, int]  # The range of how many annoyances a user puts up with.
    volunteers: float = 0.45  # Adds one more constraint to a turn, and again.
    bundles: float = 0.35  # Adds one more question to a turn, and again.
    hopeless_wish: float = 0.35  # Starts with a wish that nothing matches.
    wants_alternative: float = 0.2  # Turns down the first offer that fits.
    checks_offer: float = 0.05  # Asks "is it cheap?" of an offer that was said to be.
    trusts_offer: float = 0.1  # Having said every wish, takes it that the offer meets them.
    # Is annoyed by a question about a slot: the first of its kind, and each one after.
    minds_questions: tuple[float, float] = (0.0, 0.5)
    wrong_offer_annoys: int = 1  # How much, if it goes against what they said.
    bare_no: float = 0.25  # Answers a wrong confirmation without giving the right value.
    denies: float = 0.1  # Corrects with "not Thai" rather than "no".
    hangs_up: float = 0.3  # Leaves without a goodbye.
    by_name: float = 0.0  # Wants one particular thing.
    digresses: float = 0.0  # Spends a turn on a greeting, thanks, a restart or the like.


@dataclass(frozen=True)
class Noise:
    """How a user's acts become a scored n-best list."""

    clear: float  # The share of turns heard as one hypothesis with score 1.
    lowest_score: float  # On other turns the top score lies between this and 1.
    accuracy: float  # The top hypothesis is right with probability score times accuracy.
    recovered: float = 0.4  # If it is wrong, the chance that the truth is lower in the list.
    unheard: float = 0.15  # The share of errors in which nothing is understood.
    stuck: float = 0.0  # The chance that words not understood fail again when repeated.
    inflation: float = 0.0  # How far the top score is moved towards 1 before it is reported.


@dataclass(frozen=True)
class Raters:
    """How users answer "did you get what you wanted?"."""

    feedback_rate: float = 1.0
    yes_if_success: float = 1.0
    yes_if_failure: float = 0.0


RELIABLE_RATERS = Raters()
CROWD_RATERS = Raters(yes_if_success=0.94, yes_if_failure=0.57)  # Gašić et al. 2011


@dataclass(frozen=True)
class Environment:
    name: str
    version: int
    habits: Habits
    noise: Noise


PAPER = Environment(
    "paper", 1, Habits(patience=(2, 5)), Noise(clear=0.0, lowest_score=0.3, accuracy=0.72)
)
TYPED = Environment(
    "typed",
    1,
    Habits(patience=(3, 6), checks_offer=0.15, bundles=0.55, by_name=0.08, digresses=0.1),
    Noise(clear=0.7, lowest_score=0.4, accuracy=0.95, unheard=0.55, stuck=0.5),
)
SHIFTED = Environment(
    "shifted",
    1,
    # Terse people who will answer any question, but walk away from an offer that ignores them.
    Habits(
        patience=(2, 4),
        volunteers=0.1,
        bundles=0.8,
        minds_questions=(0.0, 0.0),
        wrong_offer_annoys=5,
        bare_no=0.0,
    ),
    Noise(clear=0.0, lowest_score=0.3, accuracy=0.85, inflation=0.6),
)
ENVIRONMENTS = {environment.name: environment for environment in (PAPER, TYPED, SHIFTED)}


def environment_named(name: str) -> Environment:
    if name not in ENVIRONMENTS:
        raise InputError(
            f"There is no environment {name!r}. Choose from: {', '.join(ENVIRONMENTS)}."
        )
    return ENVIRONMENTS[name]
