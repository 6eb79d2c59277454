"""New dialogues give way to open ones, and no one client can take the process's memory."""

import gc
import resource
import signal
import socket
import sys
import weakref
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

import psutil
import pytest

from app.web.collector import IDLE_CONNECTIONS, Collector
from tests.support.service import eventually

FLOOD = 200 * 2**20


def try_to_start(service):
    return service.http.post("/api/dialogues", json={})


def assert_shed(response):
    assert (response.status_code, response.json()["error"]) == (503, "overloaded")
    assert "too busy" in response.json()["detail"] and response.headers["retry-after"] == "10"


def test_a_full_process_keeps_its_dialogues_and_starts_no_more(new_service):
    service = new_service(most_connections=20).start()
    with ExitStack() as stack:
        sockets = [stack.enter_context(service.dialogue().socket()) for _ in range(20)]
        assert_shed(try_to_start(service))
        for each in sockets:
            each.send("turn", turn=1, text="thai food")
            assert each.expect("reply")["understood"] == {"food": "thai"}
        assert service.http.get("/healthz").status_code == 200
        extra = [stack.enter_context(raw(service)) for _ in range(10)]
        with suppress(ConnectionResetError):
            assert extra[-1].recv(1) == b""  # Past its ceiling, it takes no connection at all.
    eventually(lambda: try_to_start(service).is_success)


def test_a_process_that_has_fallen_behind_starts_no_more_until_it_catches_up(new_service):
    service = new_service().start()
    chat = service.dialogue()
    with ThreadPoolExecutor() as pool:
        with service.store() as store, store.write():  # No turn can be stored meanwhile.
            answer = pool.submit(chat.say, "thai food")
            eventually(lambda: "Overloaded" in service.output)
            assert_shed(try_to_start(service))
        assert answer.result()["understood"] == {"food": "thai"}
    eventually(lambda: try_to_start(service).is_success)


@pytest.mark.skipif(not psutil.LINUX, reason="reads another process's limits as Linux gives them")
def test_the_usual_limit_on_open_files_is_raised(new_service):
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (256, hard))
    try:
        service = new_service().start()
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, (soft, hard))
    assert psutil.Process(service.process.pid).rlimit(resource.RLIMIT_NOFILE)[0] >= min(
        hard, 10_000
    )


def raw(service):
    client = socket.socket()
    client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
    client.settimeout(10)
    client.connect(("127.0.0.1", service.port))
    return client


def frame(opcode, payload=b"", last=True):
    """Masked with zeros, which leaves the payload as it is."""
    return bytes([opcode | 0x80 * last, 0x80 | len(payload)]) + bytes(4) + payload


def upgrade(client, chat):
    client.sendall(
        f"GET /ws/dialogues/{chat.id} HTTP/1.1\r\nHost: here\r\nUpgrade: websocket\r\n"
        "Connection: Upgrade\r\nSec-WebSocket-Version: 13\r\n"
        "Sec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n\r\n".encode()
    )
    assert b" 101 " in client.recv(4096)
    client.sendall(frame(1, f'{{"type":"hello","token":"{chat.token}"}}'.encode()))


CHUNKED = b"POST /api/dialogues HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n"
FLOODS = {  # Whether it is on a socket, how it begins, and what it repeats.
    "turns": (True, b"", frame(1, b'{"type":"turn","turn":1,"text":"thai food"}')),
    "bad frames": (True, b"", frame(1)),
    "pings": (True, b"", frame(9, b"p" * 125)),
    "fragments": (True, frame(1, b"{", last=False), frame(0, last=False)),
    "requests": (False, b"", b"GET /static/companion.css HTTP/1.1\r\n\r\n"),
    "one header": (False, b"GET / HTTP/1.1\r\nName: ", b"a"),
    "headers": (False, b"GET / HTTP/1.1\r\n", b"a: b\r\n"),
    "trailers": (False, CHUNKED, b"a: b\r\n"),
}


def test_a_client_that_sends_and_never_reads_cannot_grow_our_memory(new_service):
    service = new_service().start()
    web = psutil.Process(service.process.pid)
    service.dialogue().say("thai food")
    before = web.memory_info().rss
    for name, (on_socket, start, part) in FLOODS.items():
        with raw(service) as client:
            if on_socket:
                upgrade(client, service.dialogue())
            client.sendall(start)
            block = part * (2**20 // len(part))
            with pytest.raises(ConnectionError):
                for _ in range(FLOOD // len(block)):
                    client.sendall(block)
                    assert web.memory_info().rss - before < 60 * 2**20, name
    assert service.dialogue().say("thai food")["understood"] == {"food": "thai"}
    assert service.output.endswith("Ctrl-C to stop.\n")


IMPATIENT = """
from app.cli import main
from app.web import connections
connections.STALL_SECONDS, connections.LARGEST_UNREAD = 3, 2**30
main()
"""


def test_a_connection_that_stalls_is_dropped_and_a_quiet_one_is_kept(new_service):
    service = new_service()
    service.program = [sys.executable, "-c", IMPATIENT]
    web, chat = psutil.Process(service.start().process.pid), service.dialogue()
    with ExitStack() as stack:
        quiet = stack.enter_context(chat.socket())
        silent, mid_head, mid_body, deaf = (stack.enter_context(raw(service)) for _ in range(4))
        ports = {client.getsockname()[1] for client in (silent, mid_head, mid_body, deaf)}

        def still_held():
            return ports & {link.raddr.port for link in web.net_connections() if link.raddr}

        eventually(lambda: still_held() == ports)
        mid_head.sendall(b"GET / HTTP/1.1\r\nHo")
        mid_body.sendall(b"POST /api/dialogues HTTP/1.1\r\nContent-Length: 9\r\n\r\n{")
        upgrade(deaf, chat)
        deaf.sendall(frame(9, b"p" * 125) * 60_000)  # More than the kernel will hold.
        eventually(lambda: not still_held())
        quiet.send("turn", turn=1, text="thai food")
        assert quiet.expect("reply")["turn"] == 1


COUNTING_CYCLES = """
import gc, signal
from app.cli import main
def count(*_):
    print("cycles", gc.collect(), flush=True)
    gc.disable()
signal.signal(signal.SIGUSR1, count)
main()
"""


def test_finished_dialogues_leave_nothing_for_a_full_collection(new_service):
    service = new_service()
    service.program = [sys.executable, "-c", COUNTING_CYCLES]
    service.start()
    for round_ in (1, 2):
        for _ in range(100):
            with service.dialogue().socket() as chat:
                chat.send("turn", turn=1, text="thai food")
                chat.send("feedback", success=True)
                chat.expect("rated")
        service.process.send_signal(signal.SIGUSR1)
        eventually(lambda round_=round_: service.output.count("cycles") == round_)
    assert int(service.output.split()[-1]) < 100


def test_a_full_collection_comes_only_when_memory_has_outgrown_the_connections():
    class Litter:
        pass

    collector, litter = Collector(), Litter()
    litter.itself, is_there = litter, weakref.ref(litter)
    gc.collect()
    collector.collect_if_grown(0)
    gc.disable()
    try:
        del litter
        _growth = [object() for _ in range(sys.getallocatedblocks())]
        collector.collect_if_grown(IDLE_CONNECTIONS)
        assert is_there()
        collector.collect_if_grown(0)
        assert not is_there()
    finally:
        gc.enable()
