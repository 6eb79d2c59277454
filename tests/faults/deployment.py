"""Two web processes and two workers on one store, restarted when they die, as compose would."""

import shutil
import signal
import subprocess
import tempfile
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from tests.support.postgres import free_port, running_postgres
from tests.support.service import COMPANION, Service, eventually

DISK_SIZE = "4g"  # A ceiling: it takes only the memory that it holds.


class Disk:
    """A file system of our own, which can really be full. Mounting one takes root on Linux."""

    def __init__(self, folder):
        self.folder = folder
        self.is_mounted = self._mount("-t", "tmpfs", "-o", f"size={DISK_SIZE},mode=755", "tmpfs")

    def _mount(self, *options):
        if not shutil.which("mount"):
            return False
        return subprocess.run(["mount", *options, self.folder], capture_output=True).returncode == 0

    def fill(self):
        def shrink():  # Fails if it has grown since we looked.
            return self._mount("-o", f"remount,size={shutil.disk_usage(self.folder).used}")

        eventually(shrink)

    def free(self):
        assert self._mount("-o", f"remount,size={DISK_SIZE}")

    def close(self):
        if self.is_mounted:
            subprocess.run(["umount", "--lazy", self.folder], check=True)


class Deployment:
    def __init__(self, service, disk, postgres, logs):
        self.service, self.disk, self.postgres, self.logs = service, disk, postgres, logs
        ports = {f"web{n}": free_port() for n in (1, 2)}
        self.addresses = [f"http://127.0.0.1:{port}" for port in ports.values()]
        self.commands = {
            name: ["serve", "--no-worker", "--port", str(port)] for name, port in ports.items()
        } | {f"worker{n}": ["worker"] for n in (1, 2)}
        self.processes = {}

    def revive(self):
        for name, command in self.commands.items():
            if name not in self.processes or self.processes[name].poll() is not None:
                with (self.logs / name).open("a") as log:
                    self.processes[name] = subprocess.Popen(
                        [COMPANION, *command], env=self.service.environment, stdout=log, stderr=log
                    )

    def log(self, name):
        return (self.logs / name).read_text()

    def close(self):
        for process in self.processes.values():
            process.send_signal(signal.SIGKILL)
            process.wait()


@contextmanager
def deployed(database, **settings):
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        folder.chmod(0o755)  # PostgreSQL runs as another user.
        (folder / "disk").mkdir()
        disk = stack.enter_context(closing(Disk(folder / "disk")))
        postgres = url = None
        if database == "postgresql":
            postgres = stack.enter_context(running_postgres(durable=True, within=disk.folder))
            url = postgres.new_database()
        service = stack.enter_context(closing(Service(disk.folder / "data", url, **settings)))
        yield stack.enter_context(closing(Deployment(service, disk, postgres, folder)))
