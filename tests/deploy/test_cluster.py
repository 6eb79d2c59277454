"""Experiments on a real Dask scheduler and workers, on loopback."""

import json
import os
import shutil
import signal
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from dataclasses import replace

import psutil
import pytest
from typer.testing import CliRunner

from app.cli import cli
from policy_core.errors import InputError
from policy_core.experiments import cluster
from policy_core.experiments.batch import Job, run_all
from policy_core.experiments.cluster import Cluster
from policy_core.experiments.runs import Setup
from tests.deploy.programs import CHECKOUT, await_port, running
from tests.support.postgres import free_port
from tests.support.service import COMPANION, eventually

LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
QUICK = Setup(dialogues=5, learns=False, test_dialogues=0, final_dialogues=5)
ENDLESS = replace(QUICK, dialogues=1_000_000)


class Dask:
    def __init__(self, folder, stack):
        self.folder, self.stack, port = folder, stack, free_port()
        self.address = f"tcp://127.0.0.1:{port}"
        self.scheduler = self._start("scheduler", "--port", str(port))
        await_port(self.scheduler, port)

    def _start(self, *command, **variables):
        log = self.folder / f"dask-{free_port()}.log"
        command = [sys.executable, "-m", "dask", *command, *LOOPBACK]
        environment = os.environ | {"DASK_TEMPORARY_DIRECTORY": str(self.folder)} | variables
        return self.stack.enter_context(running(command, log, cwd=self.folder, env=environment))

    def add_worker(self, **variables):
        worker = self._start("worker", self.address, "--no-nanny", "--nthreads", "2", **variables)
        eventually(lambda: "Registered to" in worker.log.read_text())
        return worker


@contextmanager
def started(folder):
    with ExitStack() as stack:
        yield Dask(folder, stack)


@pytest.fixture(scope="module")
def dask(tmp_path_factory):
    with started(tmp_path_factory.mktemp("dask")) as dask:
        dask.workers = [dask.add_worker(), dask.add_worker()]
        yield dask


def companion(*arguments):
    done = CliRunner().invoke(cli, [*map(str, arguments), "--json"], catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return json.loads(done.stdout)


def test_a_cluster_gives_the_local_results_for_a_folder_that_it_lacks(dask, tmp_path, monkeypatch):
    shutil.copytree(CHECKOUT / "examples/cottages", tmp_path / "mine")
    monkeypatch.chdir(tmp_path)  # The workers are elsewhere, and have no `mine`.
    simulate = "simulate", "--domain", "mine", "--dialogues", 8, "--budget", 10, "--seeds", 2
    there = companion(*simulate, "--cluster", dask.address)
    assert there == companion(*simulate, "--workers", 1)
    assert there["runs"][0]["tests"] != there["runs"][1]["tests"]


def test_reproduce_resumes_on_a_cluster_what_was_begun_here(dask, tmp_path, monkeypatch):
    jobs = [Job(QUICK, seed) for seed in range(4)]
    monkeypatch.setattr("policy_core.experiments.plan.Plan.jobs", lambda plan: jobs)
    reported = []
    monkeypatch.setattr(
        "policy_core.experiments.report.page.write_report",
        lambda plan, runs, out: reported.append(runs),
    )
    companion("reproduce", "--out", tmp_path, "--workers", 1)
    for lost in tmp_path.glob("runs/*-[23].json"):
        lost.unlink()
    companion("reproduce", "--out", tmp_path, "--cluster", dask.address)
    here, there = reported
    assert [here[job] == there[job] for job in jobs] == [True, True, False, False]  # By CPU time.
    assert [replace(there[job], cpu_seconds=here[job].cpu_seconds) for job in jobs] == [
        *here.values()
    ]
    assert len([*tmp_path.glob("runs/*")]) == 4


def test_progress_comes_during_a_run_and_ctrl_c_frees_the_workers(dask):
    def advance(dialogues):
        if dialogues:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run_all([Job(ENDLESS, 0)], Cluster(dask.address), advance=advance)

    def busiest():
        return max(psutil.Process(worker.pid).cpu_percent(0.3) for worker in dask.workers)

    eventually(lambda: busiest() < 15)
    endless = f"simulate --learner rules --dialogues 1000000 --cluster {dask.address}"
    with subprocess.Popen([COMPANION, *endless.split()], stderr=subprocess.PIPE) as command:
        try:
            eventually(lambda: busiest() > 25)
            command.send_signal(signal.SIGINT)
            assert b"Traceback" not in command.communicate(timeout=60)[1]
        finally:
            command.kill()
    assert command.returncode == 130
    told = []
    run_all([Job(QUICK, seed) for seed in range(8)], Cluster(dask.address), advance=told.append)
    assert sum(told) == 8 * QUICK.dialogues


def test_each_fault_of_a_cluster_is_named(tmp_path, monkeypatch):
    def refusal(address, setup=QUICK, **options):
        with pytest.raises(InputError) as refused:
            run_all([Job(setup, 0)], Cluster(address), **options)
        (line,) = str(refused.value).splitlines()
        return line

    for patience in ("CONNECT_SECONDS", "FIRST_WORKER_SECONDS", "LOST_WORKERS_SECONDS"):
        monkeypatch.setattr(cluster, patience, 2)
    assert "no scheduler's address" in refusal("")
    failed = CliRunner().invoke(cli, ["simulate", "--cluster", f"tcp://127.0.0.1:{free_port()}"])
    assert (str(failed.exception)[:12], failed.output) == ("Cannot reach", "")
    with started(tmp_path) as dask:
        assert "has no workers" in refusal(dask.address)

        edited = shutil.copytree(CHECKOUT / "policy_core", tmp_path / "other/policy_core")
        with (edited / "turn.py").open("a") as source:
            source.write("# Changed.\n")
        other = dask.add_worker(PYTHONPATH=str(edited.parent))
        assert "They must match" in refusal(dask.address)
        other.kill()
        eventually(lambda: "Remove worker" in dask.scheduler.log.read_text())

        for victim, cause in ((None, "lost all of its workers"), (dask.scheduler, "Lost the sch")):
            worker = dask.add_worker()

            def advance(dialogues, victim=victim or worker):
                if dialogues:
                    victim.kill()

            assert cause in refusal(dask.address, ENDLESS, advance=advance)


def test_a_cluster_needs_the_extra_and_no_count_of_workers(monkeypatch):
    with pytest.raises(InputError, match="not both"):
        companion("simulate", "--cluster", "tcp://127.0.0.1:1", "--workers", 2)
    monkeypatch.delitem(sys.modules, cluster.__name__)
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(InputError, match=r"pip install '.\[cluster\]'"):
        companion("simulate", "--cluster", "tcp://127.0.0.1:1")
