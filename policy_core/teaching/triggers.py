"""When the student asks for a teacher: the heuristics of Chang et al. 2017."""

from collections import deque
from collections.abc import Iterable
from random import Random

from policy_core.acting.policy import Decision
from policy_core.teaching.advice import Reason
from policy_core.teaching.schemes import Heuristic, Scheme


class Triggers:
    """One per policy: it holds FPT's window, which runs across dialogues."""

    def __init__(self, scheme: Scheme, random: Random, forecasts: Iterable[float] = ()) -> None:
        self.scheme = scheme
        self.random = random
        self.forecasts = deque(forecasts, maxlen=scheme.failure_window)

    def reasons(self, decision: Decision) -> tuple[Reason, ...]:
        scheme = self.scheme
        failing = (Reason.LIKELY_TO_FAIL,) if self._foresees_failure(decision.forecast) else ()
        spread = decision.lead if scheme.heuristic is Heuristic.DEFAULT else decision.importance
        unsure = (Reason.UNSURE,) if spread < scheme.unsure_below else ()
        match scheme.heuristic:
            case Heuristic.EARLY:
                return (Reason.EARLY,)
            case Heuristic.RAND if self.random.random() < scheme.ask_probability:
                return (Reason.RANDOM,)
            case Heuristic.SIT if decision.importance > scheme.important_above:
                return (Reason.IMPORTANT,)
            case Heuristic.SUT:
                return unsure
            case Heuristic.FPT:
                return failing
            case Heuristic.SUT_AND_FPT if failing and unsure:
                return failing + unsure
            case Heuristic.DEFAULT if not decision.settled:
                return failing + unsure
        return ()

    def _foresees_failure(self, forecast: float) -> bool:
        """Equation 5: the forecast is below alpha times its recent mean."""
        recent = self.forecasts
        failing = bool(recent) and forecast < self.scheme.failure_ratio * sum(recent) / len(recent)
        recent.append(forecast)
        return failing
