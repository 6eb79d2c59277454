"""The report's figures, as SVG."""

import io
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from policy_core.experiments.metrics import TARGET, THRESHOLD, moving_success
from policy_core.experiments.published import HEURISTICS, STRATEGIES
from policy_core.experiments.report.results import Results
from policy_core.experiments.summary import Summary

# Okabe and Ito's colours, which people who are colour-blind can tell apart.
COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00")
GREY = "#6b7280"
STYLE: dict[Any, Any] = {
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 10,
    "font.size": 9,
    "legend.frameon": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "companion",
}
SHOWN_DIALOGUES = 1500  # Curves have flattened by then.


def figures(results: Results) -> dict[str, str]:
    drawings = {
        "default": _default_against_the_paper,
        "figure-4": _training_curves,
        "figure-5": _budget_use,
        "figure-6": _test_curves,
    }
    with matplotlib.rc_context(STYLE):
        return {name: _svg(draw(results)) for name, draw in drawings.items()}


def _default_against_the_paper(results: Results) -> Figure:
    plan = results.plan
    figure, (live, tested) = _panels(1, 2, height=3.6)
    for label, summary, colour in (
        ("default, 100 taught turns", results.of(plan.default), COLOURS[0]),
        ("EAPC+SUT, 1,000", results.schemes["EAPC+SUT"], COLOURS[1]),
        ("EAPC+SUT, 100", results.of(plan.small_budget), COLOURS[2]),
        ("No teaching", results.schemes["none"], GREY),
    ):
        _plot_training(live, summary, colour, label)
        tested.plot(*_early_tests(summary), color=colour, marker=".", linewidth=1.2)
    live.axhline(THRESHOLD, color="black", linestyle="--", linewidth=0.8)
    tested.axhline(TARGET, color="black", linestyle="--", linewidth=0.8)
    live.set(title="What users meet (dashed: the safety threshold)", ylabel="Success rate")
    tested.set(title="The policy alone, in tests (dashed: the target)", ylim=(0, 1))
    live.legend(loc="lower right")
    return figure


def _training_curves(results: Results) -> Figure:
    figure, panels = _panels(2, 3)
    for axes, heuristic in zip(panels, HEURISTICS, strict=True):
        summary = results.schemes[f"EAPC+{heuristic}"]
        _plot_training(axes, results.schemes["none"], GREY, "No teaching")
        _plot_training(axes, summary, COLOURS[0], "Taught")
        axes.axhline(THRESHOLD, color=COLOURS[1], linestyle="--", linewidth=1)
        axes.set(title=f"EAPC+{heuristic}: Risk Index {summary.risk.text(1)}", ylim=(0, 1))
    panels[0].legend(loc="lower right")
    figure.supylabel("Success rate", fontsize=9)
    return figure


def _budget_use(results: Results) -> Figure:
    figure, panels = _panels(1, 3, height=3.0)
    for axes, strategy in zip(panels, STRATEGIES, strict=True):
        for heuristic, colour in zip(HEURISTICS, COLOURS, strict=True):
            used = results.schemes[f"{strategy}+{heuristic}"].budget_used[:SHOWN_DIALOGUES]
            axes.plot(np.arange(1, len(used) + 1), used, color=colour, label=heuristic)
        axes.set(title=strategy)
    panels[0].set(ylabel="Taught turns so far")
    panels[0].legend(loc="lower right")
    return figure


def _test_curves(results: Results) -> Figure:
    figure, panels = _panels(2, 3)
    for axes, heuristic in zip(panels, HEURISTICS, strict=True):
        summary = results.schemes[f"EAPC+{heuristic}"]
        times, rates = _early_tests(summary)
        smooth = np.linspace(0, times[-1], 200)
        axes.plot(times, rates, ".", color=COLOURS[0], label="Tests")
        axes.plot(smooth, summary.fit.at(smooth), color=COLOURS[5], label="Fitted curve")
        axes.axhline(TARGET, color="black", linestyle="--", linewidth=0.8)
        axes.set(title=f"EAPC+{heuristic}: Hitting Time {summary.hitting_time.text()}", ylim=(0, 1))
    panels[0].legend(loc="lower right")
    figure.supylabel("Test success rate", fontsize=9)
    return figure


def _early_tests(summary: Summary) -> np.ndarray:
    return summary.tests[summary.tests[:, 0] <= SHOWN_DIALOGUES].T


def _plot_training(axes: Axes, summary: Summary, colour: str, label: str) -> None:
    curve = moving_success(summary.outcomes)[:SHOWN_DIALOGUES]
    every = max(1, len(curve) // 300)
    times, curve = np.arange(1, len(curve) + 1)[::every], curve[::every]
    axes.plot(times, curve, color=colour, label=label, linewidth=1.4)
    axes.fill_between(
        times, np.minimum(curve, THRESHOLD), THRESHOLD, color=colour, alpha=0.12, lw=0
    )


def _panels(rows: int, columns: int, height: float = 4.8) -> tuple[Figure, list[Axes]]:
    figure = Figure(figsize=(9.5, height), layout="constrained")
    figure.subplots(rows, columns, sharex=True, sharey=True)
    figure.supxlabel("Dialogues with simulated users", fontsize=9)
    return figure, figure.axes


def _svg(figure: Figure) -> str:
    text = io.StringIO()
    figure.savefig(text, format="svg", metadata={"Date": None, "Creator": None})
    return text.getvalue()
