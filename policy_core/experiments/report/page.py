"""Writes the report: one HTML file that needs nothing else, and its CSVs and figures beside it."""

from base64 import b64encode
from pathlib import Path

import jinja2

from policy_core.experiments.batch import Job
from policy_core.experiments.plan import Plan
from policy_core.experiments.report import tables
from policy_core.experiments.report.figures import figures
from policy_core.experiments.report.findings import Finding, findings
from policy_core.experiments.report.results import Results
from policy_core.experiments.report.tables import Table
from policy_core.experiments.report.targets import targets
from policy_core.experiments.runs import Run

TEMPLATE = Path(__file__).with_name("report.html")


def write_report(plan: Plan, runs: dict[Job, Run], folder: Path) -> Path:
    results = Results(plan, runs)
    task, trace = tables.trace(plan)
    goals = targets(results)
    everything = (
        results.schemes
        | {f"{name}, 30% feedback": summary for name, summary in results.sparse.items()}
        | {"none, two networks": results.of(plan.two_networks)}
        | {"EAPC+SUT, 100 turns": results.of(plan.small_budget)}
        | {"default, 100 turns": results.of(plan.default)}
    )
    verdicts = [(*goal[:3], goal.result) for goal in goals]
    all_tables = tables.paper_tables(results) | {
        "targets": Table(("Case", "Target", "Measured", "Result"), verdicts),
        "findings": Table([name.title() for name in Finding._fields], findings(results)),
        "ablation": tables.ablation_table(results),
        "figure-3-trace": trace,
        "curves": tables.curves_table(everything),
        "tests": tables.tests_table(everything),
    }
    files = {f"{name}.csv": table.csv() for name, table in all_tables.items()}
    files |= {f"{name}.svg": svg for name, svg in figures(results).items()}

    def embedded(name: str) -> str:
        kind = "text/csv" if name.endswith(".csv") else "image/svg+xml"
        return f"data:{kind};base64,{b64encode(files[name].encode()).decode()}"

    template = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined).from_string(
        TEMPLATE.read_text(encoding="utf-8")
    )
    files["report.html"] = template.render(
        plan=plan,
        results=results,
        tables=all_tables,
        embedded=embedded,
        task=task,
        met=sum(bool(goal.met) for goal in goals),
        cpu_seconds=sum(run.cpu_seconds for run in runs.values()),
    )
    for name, text in files.items():
        (folder / name).write_text(text, encoding="utf-8")
    return folder / "report.html"
