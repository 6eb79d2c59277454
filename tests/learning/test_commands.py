import csv
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from typer.testing import CliRunner

from app.cli import cli
from policy_core.errors import InputError
from policy_core.experiments.batch import Job, run_all
from policy_core.experiments.metrics import risk_index
from policy_core.experiments.runs import Setup


def companion(*arguments):
    done = CliRunner().invoke(cli, [*map(str, arguments), "--json"], catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return json.loads(done.stdout)


def test_a_seed_gives_the_same_run_in_any_process():
    def simulate(hash_seed, workers):
        options = f"--dialogues 15 --budget 20 --seeds 2 --workers {workers} --json"
        command = [sys.executable, "-m", "app", "simulate", *options.split()]
        environment = os.environ | {"PYTHONHASHSEED": hash_seed}
        return json.loads(subprocess.check_output(command, env=environment))

    result = simulate("1", workers=2)
    assert simulate("2", workers=1) == result
    assert (result["learner"], result["scheme"], result["budget"]) == ("dqn", "default", 20)
    first, second = result["runs"]
    assert (first["seed"], first["teacher_turns"], len(first["outcomes"])) == (100, 20, 15)
    assert [time for time, _ in first["tests"]] == [0, 10, 15]
    assert first["outcomes"] != second["outcomes"]
    assert result["risk_index"] == risk_index([first["outcomes"], second["outcomes"]])


def test_the_rules_need_no_teacher_and_are_above_the_target_when_typed():
    result = companion("simulate", "--learner", "rules", "--env", "typed", "--dialogues", 20)
    assert (result["runs"][0]["teacher_turns"], result["hitting_time"]) == (0, 0)


@pytest.mark.parametrize("name", ["Laptops11", "SFRestaurants"])
def test_a_public_table_can_be_simulated(corpora, tmp_path, name):
    table, ontology = (corpora / "domains" / f"{name}-{end}" for end in ("dbase.db", "rules.json"))
    companion("domain", "import", table, "--ontology", ontology, "--out", tmp_path / name)
    options = "--learner", "rules", "--env", "typed", "--dialogues", 1
    assert companion("simulate", "--domain", tmp_path / name, *options)["final_success"] > 0.7


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--scheme EA+Never", "no scheme"),
        ("--learner rules --pretrain typed", "--pretrain"),
        ("--env moon", "no environment"),
        ("--feedback-rate nan", "--feedback-rate"),
        ("--feedback-rate 30", "--feedback-rate"),
        ("--budget -1", "--budget"),
        ("--dialogues 0", "--dialogues"),
        ("--seeds 0", "--seeds"),
        ("--first-seed -1", "--first-seed"),
        ("--domain no-such-folder", "no-such-folder"),
    ],
)
def test_a_bad_option_is_named(options, cause):
    with pytest.raises(InputError, match=cause):
        companion("simulate", *options.split())


def test_a_batch_resumes_and_redoes_only_what_was_lost_or_changed(tmp_path):
    setup = Setup(dialogues=5, learns=False, test_dialogues=0, final_dialogues=5)
    jobs = [Job(setup, 0), Job(setup, 1)]
    first = run_all(jobs, 1, tmp_path)
    cut_off = next(tmp_path.glob("*-1.json"))
    cut_off.write_bytes(cut_off.read_bytes()[:20])
    longer = Job(Setup(dialogues=6, learns=False, test_dialogues=0, final_dialogues=5), 0)
    second = run_all([*jobs, longer], 1, tmp_path)
    assert second[jobs[0]] == first[jobs[0]]  # Even its CPU time, so it was not run again.
    assert second[jobs[1]].outcomes == first[jobs[1]].outcomes
    assert len(second[longer].outcomes) == 6


def test_reproduce_writes_a_report_that_needs_no_other_file(tmp_path, monkeypatch):
    monkeypatch.setattr("policy_core.experiments.pretraining.ROUNDS", 1)
    monkeypatch.setattr("policy_core.experiments.summary.RESAMPLES", 2)
    companion("reproduce", "--out", tmp_path, "--seeds", 1, "--scale", 0.001, "--workers", 1)
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    for part in ("Table 2", "Table 3", "Table 4", "Figure 3", "Figure 4", "Figure 5", "Figure 6"):
        assert part in page
    assert "This is a trial" in page
    assert page.count('src="') + page.count('href="') == page.count('="data:')
    rows = list(csv.DictReader((tmp_path / "table-2-risk.csv").read_text().splitlines()))
    assert len(rows) == 19
    assert {row["Scheme"]: row["Paper"] for row in rows}["EAPC+SUT"] == "44.5"


def test_the_examples_in_the_manual_run(tmp_path, monkeypatch, capsys):
    page = (Path(__file__).parents[2] / "docs" / "library.md").read_text(encoding="utf-8")
    monkeypatch.chdir(tmp_path)
    for example in re.findall(r"```python\n(.*?)```", page, re.DOTALL):
        exec(example, {})
    figures, reply = capsys.readouterr().out.splitlines()
    assert float(figures.split()[2]) < 20
    assert reply.endswith((".", "?"))
