# SPDX-License-Identifier: BSD-3-Clause
"""The control socket as other programs meet it, and as careless ones do."""

import contextlib
import json
import re
import signal
import socket
import stat

import pytest

from harness import command
from harness.control import Client, idle, line, loaded, operated, socket_of
from harness.forwarder import eal, environment
from harness.paths import ROOT

MAX_CLIENTS = 64


@pytest.fixture(scope="module")
def forwarder():
    with idle(operated(), "--prog", "operated") as running:
        yield running
        running.stop()


@pytest.fixture
def client(forwarder):
    with Client(forwarder) as connected:
        yield connected


def test_every_command_is_documented(client, forwarder):
    hello = client.call("hello", version=1)
    assert (hello["version"], hello["pid"]) == (1, forwarder.process.pid)
    manual = (ROOT / "doc" / "control-protocol.md").read_text()
    assert set(
        re.findall(r"^\| `([a-z.]+)` \|", manual.split("## Commands")[1].split("\n## ")[0], re.M)
    ) == set(hello["commands"])


def test_answers_come_in_order_with_their_ids(client):
    ids = [7, "seven", {"a": [2**70]}]
    client.send(b"\r\n".join(line("nothing" if id_ == "seven" else "hello", id=id_) for id_ in ids))
    answers = [client.read() for _ in ids]
    assert [answer["id"] for answer in answers] == ids
    assert ["error" in answer for answer in answers] == [False, True, False]


def test_requests_may_come_in_any_pieces(client):
    file = b'{"table": [{"key": 1, "value": 2}]}\n'
    for byte in line("map.load", map_file={"size": len(file)}) + file:
        client.send(bytes([byte]))
    assert client.read() == {"result": {"entries": 1}}
    client.send(line("map.delete", map="table", key=1).rstrip())
    client.socket.shutdown(socket.SHUT_WR)
    assert [client.read(), client.read()] == [{"result": {}}, None]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (b"stats", "not JSON"),
        (b"\xff\x00\xfe", "not JSON"),
        (b'{"command": "stats"} x', "not JSON"),
        (b"[" * 100000, "64 levels"),
        (b"[]", "expected {"),
        (b"{}", "command: it is missing"),
        (b'{"command": 1}', "command: expected"),
        (b'{"command": "map.dumb"}', "did you mean 'map.dump'?"),
        (b'{"command": "stats", "version": 2, "novelty": 1}', "speaks version 1"),
        (b'{"command": "map.dump", "mpa": "x"}', "did you mean 'map'?"),
        (b'{"command": "stats", "map": "x"}', 'stats takes no "map"'),
        (b'{"command": "map.lookup"}', 'map.lookup needs "map"'),
        (b'{"command": "map.lookup", "map": 1}', "map: expected a string"),
        (b'{"command": "map.dump", "map": "a", "map": "b"}', "given twice"),
        (b'{"command": "map.dump", "format": "txt"}', "did you mean 'text'?"),
        (b'{"command": "map.dump", "map": "\\u001b[2J"}', "'\\x1b[2J'"),
        (b'{"command": "port.list", "port": []}', "port: expected"),
        (b'{"command": "capture.start", "actions": "XDP_TX"}', "actions: expected a list"),
        (b'{"command": "capture.start", "snaplen": 0}', "snaplen: expected"),
        (b'{"command": "capture.stop"}', "not capturing"),
        (b'{"command": "map.load", "map_file": {"size": 0}}', "empty"),
        (b'{"command": "prog.load", "object_file": {"size": 3, "name": "a.o"}}\n{}', "a.o: "),
        (b'{"command": "stats", "map_file": {"size": 3}}\n{}', 'takes no "map_file"'),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_request_costs_only_itself(client, text, message):
    client.send(text + b"\n")
    error = client.read()["error"]
    assert error["kind"] == "invalid"
    assert message in error["message"]
    assert client.call("hello")["version"] == 1


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (b" " * (2**20 + 1), "limit of 1 MiB"),
        (line("map.load", map_file={"size": 2**32 + 1}), "limit of 4096 MiB"),
        (line("prog.load", object_file={"size": 2**27 + 1}), "limit of 128 MiB"),
        (line("map.load", map_file={"size": 2**64}), "limit of 4096 MiB"),
        (line("map.load", map_file="/etc/maps.json"), "map_file: expected"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_request_without_a_known_end_closes_the_connection(client, text, message):
    client.send(text)
    assert message in client.read()["error"]["message"]
    assert client.read() is None


def test_the_last_error_has_its_id_too(client):
    client.send(line("map.load", map_file="maps.json", id=4))
    assert client.read()["id"] == 4


def test_half_a_file_changes_nothing(forwarder, client):
    file = b'{"table": [{"key": 1, "value": 2}]}'
    with Client(forwarder) as other:
        other.send(line("map.load", map_file={"size": len(file) + 1}) + file)
        other.socket.shutdown(socket.SHUT_WR)
        assert other.read() is None
    assert client.call("map.dump", map="table") == {"maps": {"table": []}}


def test_silent_clients_make_way(forwarder):
    with contextlib.ExitStack() as stack:
        clients = []
        for _ in range(MAX_CLIENTS + 1):
            clients.append(stack.enter_context(Client(forwarder)))
            clients[-1].call("hello")
        assert "limit is 64 clients" in clients[0].read()["error"]["message"]
        assert clients[0].read() is None
        clients[1].call("hello")


def test_clients_that_do_not_read_stall_nobody():
    with loaded(operated(), "--prog", "operated") as busy, contextlib.ExitStack() as stack:
        deaf, capturing, halting, good = (stack.enter_context(Client(busy)) for _ in range(4))
        capturing.call("capture.start")
        halting.send(b'{"command": "sta')
        deaf.socket.settimeout(0.3)
        with pytest.raises(TimeoutError):
            for _ in range(10**7):
                deaf.send(line("metrics"))
        good.let_packets_pass()
        status = open(f"/proc/{busy.process.pid}/status").read()  # noqa: SIM115
        assert int(re.search(r"RssAnon:\s+(\d+) kB", status)[1]) < 256 * 1024
        assert "xdpburst_port_up" in deaf.read()["result"]["text"]
        busy.stop()


def test_captures_are_limited(forwarder):
    with contextlib.ExitStack() as stack:
        *allowed, last = (stack.enter_context(Client(forwarder)) for _ in range(5))
        for each in allowed:
            each.call("capture.start")
        assert last.ask("capture.start")["error"]["code"] == "EBUSY"
        allowed[0].call("capture.stop")
        assert allowed[0].read() == {"event": "capture_end", "lost": 0}
        last.call("capture.start")


def test_the_socket_is_its_owners_alone(bpf_prog):
    with idle(bpf_prog("pass"), umask=0) as running:
        path = socket_of(running)
        assert stat.S_IMODE(path.stat().st_mode) == 0o600
        assert stat.S_IMODE(path.parent.stat().st_mode) == 0o700
        running.stop()
        assert not path.exists()


def test_several_forwarders_side_by_side(bpf_prog, tmp_path):
    env = environment(tmp_path)

    def ctl(*args, **options):
        return command.run("ctl", "port", "list", *args, env=env, **options)

    assert "no forwarder is listening" in ctl(status=3).stderr
    with idle(bpf_prog("pass"), env=env) as first:
        with idle(bpf_prog("drop"), "--socket", "edge", env=env) as second:
            assert f"--socket: {first.process.pid}, edge" in ctl(status=2).stderr
            assert "drop" in ctl("--socket", "edge").stdout
            assert "pass" in ctl("--socket", socket_of(first)).stdout
            assert "edge" in ctl("--socket", "egde", status=3).stderr
            second.process.kill()
        # That one has left its socket.
        assert "pass" in ctl().stdout
        assert "nothing is listening" in ctl("--socket", "edge", status=3).stderr
        first.process.kill()
    ctl(status=3)
    assert not socket_of(first).exists()


def test_only_a_stale_socket_is_replaced(bpf_prog, tmp_path):
    path = tmp_path / "s"
    args = (bpf_prog("pass"), "--socket", path)

    def refusal():
        fwd = ("fwd", *eal("net_null0,no-rx=1"), *args)
        result = command.run(*fwd, env=environment(tmp_path), status=None)
        assert result.status in (2, 3)
        return result.stderr

    with idle(*args) as first:
        assert "another process is listening" in refusal()
        first.ctl("stats", "--socket", path)
        first.process.send_signal(signal.SIGKILL)
    assert path.is_socket()
    with idle(*args) as second:
        second.ctl("stats", "--socket", path)
        second.stop()
    path.write_text("precious")
    assert "no socket" in refusal()
    assert path.read_text() == "precious"


def test_the_manuals_client_works(forwarder, capsys):
    manual = (ROOT / "doc" / "control-protocol.md").read_text()
    source = re.search(r"```python\n(.*?)```", manual, re.S)[1]
    source = source.replace("/run/xdpburst/edge.sock", str(socket_of(forwarder)))
    exec(source.replace("blocked_v4", "table"), {})
    assert json.loads(capsys.readouterr().out) == 0
    forwarder.ctl("map", "delete", "table", "192.0.2.1")
