import json
import re
import signal
import subprocess

import httpx

from tests.support.service import COMPANION


def test_the_demo_learns_in_a_store_of_its_own(new_service):
    real = new_service()
    before = real.status()
    result = real.run("demo", "--dialogues", 40, "--json")
    summary = json.loads(result.stdout)
    assert len(summary["outcomes"]) == 40
    assert set(summary["outcomes"]) <= {0, 1}
    assert sum(summary["outcomes"]) >= 16
    assert 0 < summary["teacher_turns"] <= 300
    assert summary["policy_versions"] > 1
    assert real.status() == before


def test_a_newcomer_can_take_the_simulated_teachers_seat(new_service):
    with subprocess.Popen([COMPANION, "demo"], stderr=subprocess.PIPE, text=True) as demo:
        try:
            link = next(re.search(r"http\S+", line)[0] for line in demo.stderr if "/join/" in line)
            form = {"name": "Newcomer", "password": "a long enough password"}
            session = httpx.post(link, data=form, trust_env=False).cookies["companion_session"]
            service = new_service()
            service.url = link.partition("/join/")[0]
            with service.socket("/ws/teach", {"token": session}) as console:
                request = console.expect("request")
                assert request["simulated"]
                console.send("example", request=request["id"], action=0)
                assert console.expect("accepted")["lesson"]
        finally:
            demo.send_signal(signal.SIGINT)
        assert "Traceback" not in demo.stderr.read()
    assert demo.returncode == 0
