"""Installed from a wheel or from git, away from the checkout."""

import shutil
import subprocess
import sys
import sysconfig
import venv
import zipfile
from pathlib import Path

import pytest

from tests.deploy.programs import CHECKOUT, program
from tests.support.service import eventually


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    """Built from what the Docker image is given, and nothing else."""
    folder = tmp_path_factory.mktemp("context")
    for line in (CHECKOUT / ".dockerignore").read_text().splitlines():
        if line.startswith("!"):
            copy = shutil.copytree if (CHECKOUT / line[1:]).is_dir() else shutil.copy
            copy(CHECKOUT / line[1:], folder / line[1:])
    run(sys.executable, "-m", "hatchling", "build", "--target", "wheel", cwd=folder)
    return next(folder.glob("dist/*.whl"))


@pytest.fixture
def git_url(tmp_path):
    git = [program("git"), "--git-dir", tmp_path / "origin", "--work-tree", CHECKOUT]
    run(git[0], "init", "--bare", tmp_path / "origin")
    run(*git, "add", "--all")
    author = "-c", "user.name=test", "-c", "user.email=test@example.org"
    run(*git, *author, "commit", "--no-gpg-sign", "--no-verify", "--message", "As it stands")
    return f"git+{(tmp_path / 'origin').as_uri()}"


def test_the_wheel_carries_all_that_the_service_reads(wheel):
    with zipfile.ZipFile(wheel) as archive:
        shipped = {name.removeprefix("app/shipped/") for name in archive.namelist()}
    needed = {
        str(path.relative_to(CHECKOUT))
        for folder in ("app", "policy_core", "migrations", "static", "templates")
        for path in (CHECKOUT / folder).rglob("*")
        if path.is_file() and "__pycache__" not in path.parts
    }
    assert needed - shipped == set()


@pytest.mark.parametrize("source", ["wheel", "git_url"])
def test_an_installed_copy_runs_the_loop(source, request, new_service, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("PYTHONPATH", raising=False)
    installed = tmp_path / "venv"
    venv.create(installed, symlinks=True)
    python = installed / "bin/python"
    # It borrows our dependencies. Python reads no .pth file among them, so not the checkout's.
    (packages,) = installed.glob("lib/*/site-packages")
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    options = "--no-deps --no-index --no-build-isolation --ignore-installed --no-compile"
    run(python, "-m", "pip", "install", *options.split(), request.getfixturevalue(source))
    found = "import sys, app.paths as a, policy_core as p; print(a.STATIC, p.__file__, *sys.path)"
    static, core, *search_path = map(Path, run(python, "-c", found).split())
    assert static.is_relative_to(installed) and core.is_relative_to(installed)
    assert CHECKOUT not in search_path

    monkeypatch.setattr("tests.support.service.COMPANION", str(installed / "bin/companion"))
    run_the_loop(new_service().start(worker=True))


def run_the_loop(service):
    admin, chat = service.member("Ada", "admin"), service.dialogue()
    for page in ("/", "/teach", "/admin", "/static/js/chat.js"):
        assert admin.call("GET", page).status_code == 200
    with admin.console() as console, chat.socket() as user:
        user.send("turn", turn=1, text="thai food")
        request = console.expect("request")
        example = next(option for option in request["options"] if not option["student"])
        console.send("example", request=request["id"], action=example["action"])
        assert user.expect("reply")["reply"]["text"] == example["text"]
    chat.rate(True)
    eventually(lambda: service.status()["trained_dialogues"] == 1)
    eventually(lambda: service.dialogue().opening["policy_version"])
