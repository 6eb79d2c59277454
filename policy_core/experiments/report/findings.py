"""The paper's findings, each put as a test that our runs can pass or fail."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from policy_core.experiments.metrics import Curve
from policy_core.experiments.published import HEURISTICS, STRATEGIES
from policy_core.experiments.report.results import Results
from policy_core.experiments.summary import Estimate, Summary

CLEAR = 0.95  # The share of resamplings that must agree.
STUDENT_LED = ("FPT", "SUT", "SUT&FPT")


class Finding(NamedTuple):
    claim: str
    verdict: str
    evidence: str


def findings(results: Results) -> list[Finding]:
    return [*_on_safety(results), *_on_efficiency(results), *_on_the_rest(results)]


def _on_safety(results: Results) -> list[Finding]:
    risk = {name: summary.risk for name, summary in results.schemes.items()}
    by_strategy = {s: _mean(risk[f"{s}+{h}"] for h in HEURISTICS) for s in STRATEGIES}
    led, others = (
        _mean(risk[f"{s}+{h}"] for s in STRATEGIES for h in HEURISTICS if (h in STUDENT_LED) is on)
        for on in (True, False)
    )
    safest = min(results.taught_schemes, key=lambda name: risk[name].value)
    with_ca = {h: risk[f"CA+{h}"] for h in HEURISTICS}
    return [
        Finding(
            "The safest scheme removes about 78% of the risk of learning untaught, or more.",
            _verdict(risk[safest].draws <= 0.22 * risk["none"].draws),
            _listed("Risk Index", {safest: risk[safest], "none": risk["none"]}),
        ),
        Finding(
            "EAPC is safer than EA and CA.",
            _verdict(_lowest("EAPC", by_strategy)),
            _listed("Mean Risk Index", by_strategy),
        ),
        Finding(
            "EAPC+SUT is the safest scheme.",
            _verdict(_lowest("EAPC+SUT", risk)),
            _listed("Risk Index", {"EAPC+SUT": risk["EAPC+SUT"]} | _least(risk, 3)),
        ),
        Finding(
            "FPT, SUT and SUT&FPT are the safer heuristics.",
            _verdict(led.draws < others.draws),
            _listed("Mean Risk Index", {"those three": led, "Early, Rand and SIT": others}),
        ),
        Finding(
            "Early suits CA best.",
            _verdict(_lowest("Early", with_ca)),
            _listed("Risk Index with CA", with_ca),
        ),
    ]


def _on_efficiency(results: Results) -> list[Finding]:
    time = {name: summary.hitting_time for name, summary in results.schemes.items()}
    untaught = time["none"]
    with_fpt = {f"{s}+FPT": time[f"{s}+FPT"] for s in STRATEGIES}
    slowest = max(results.taught_schemes, key=lambda name: time[name].value)
    return [
        Finding(
            "FPT always speeds learning up.",
            _verdict(np.all([t.draws < untaught.draws for t in with_fpt.values()], axis=0)),
            _listed("Hitting Time", with_fpt | {"none": untaught}, 0),
        ),
        Finding(
            "Some schemes learn more slowly than no teaching at all.",
            _verdict(time[slowest].draws > untaught.draws),
            _listed("Hitting Time", {slowest: time[slowest], "none": untaught}, 0),
        ),
        Finding(
            "EAPC+SUT&FPT is the most efficient scheme.",
            _verdict(_lowest("EAPC+SUT&FPT", time)),
            _listed("Hitting Time", {"EAPC+SUT&FPT": time["EAPC+SUT&FPT"]} | _least(time, 3), 0),
        ),
    ]


def _on_the_rest(results: Results) -> list[Finding]:
    schemes, sparse, plan = results.schemes, results.sparse, results.plan
    budget = plan.schemes["none"].budget

    def mean_by_run(name: str, measure: Callable[[NDArray[np.int64]], float]) -> Estimate:
        summary = schemes[name]
        return summary.mean_of(np.array([measure(np.cumsum(run.taught)) for run in summary.runs]))

    lasts = {h: mean_by_run(f"EAPC+{h}", lambda used: (used < budget).sum()) for h in HEURISTICS}
    frugal = (f"{s}+{h}" for s in ("EA", "EAPC") for h in ("FPT", "SUT&FPT"))
    spent = {name: mean_by_run(name, lambda used: used[-1]) for name in frugal}
    full, thin = (_mean(group[name].risk for name in sparse) for group in (schemes, sparse))
    helped = {name: sparse[name].risk for name in ("EAPC+FPT", "none")}
    one, two = schemes["none"], results.of(plan.two_networks)
    areas = {"two heads": _mean_test(one), "two networks": _mean_test(two)}
    return [
        Finding(
            "Early uses up the budget soonest.",
            _verdict(_lowest("Early", lasts)),
            _listed("Dialogues that the budget lasts with EAPC", lasts, 0),
        ),
        Finding(
            "With EA or EAPC, schemes based on FPT leave some of the budget unspent.",
            _verdict(np.all([turns.draws < budget for turns in spent.values()], axis=0)),
            _listed("Taught turns", spent, 0),
        ),
        Finding(
            "Sparse feedback raises the risk.",
            _verdict(thin.draws > full.draws),
            _listed("Mean Risk Index", {"30% feedback": thin, "full feedback": full}),
        ),
        Finding(
            "With sparse feedback, EAPC+FPT is much safer than no teaching.",
            _verdict(2 * helped["EAPC+FPT"].draws < helped["none"].draws),
            _listed("Risk Index", helped),
        ),
        Finding(
            "One network with two heads learns faster than two separate networks.",
            _verdict(areas["two heads"].draws > areas["two networks"].draws),
            _listed("Mean success over all tests", areas, 3)
            + " "
            + _listed("Risk Index", {"two heads": one.risk, "two networks": two.risk}),
        ),
    ]


def _verdict(holds: NDArray[np.bool_] | Curve) -> str:
    share = float(holds.mean())
    return "Holds" if share >= CLEAR else "Does not hold" if share <= 1 - CLEAR else "Unclear"


def _lowest(name: str, estimates: dict[str, Estimate]) -> Curve:
    """For each resampling, 1 if this one is the lowest, a half for a tie, and otherwise 0."""
    own = estimates[name].draws
    rival = np.min([other.draws for key, other in estimates.items() if key != name], axis=0)
    return np.where(own == rival, 0.5, own < rival)


def _least(estimates: dict[str, Estimate], count: int) -> dict[str, Estimate]:
    return dict(sorted(estimates.items(), key=lambda entry: entry[1].value)[:count])


def _mean(estimates: Iterable[Estimate]) -> Estimate:
    values, draws = zip(*estimates, strict=True)
    return Estimate(float(np.mean(values)), np.mean(draws, axis=0))


def _mean_test(summary: Summary) -> Estimate:
    return summary.mean_of(summary.test_rates.mean(axis=1))


def _listed(measure: str, estimates: dict[str, Estimate], decimals: int = 1) -> str:
    return f"{measure}: {', '.join(f'{n} {e.text(decimals)}' for n, e in estimates.items())}."
