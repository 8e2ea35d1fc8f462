# SPDX-License-Identifier: BSD-3-Clause
"""SYN cookies in fwd: the secret's life, and real clients at the example gate."""

import socket
import stat
from errno import EACCES

import pytest

from harness import packets
from harness.cookies import ack, answer, syn
from harness.host import client_of_host
from harness.lab import BOTH_PORTS, LEFT, RIGHT
from harness.network import family_of, read_frame, wait_until
from harness.state import ENDINGS, end, files_in

pytestmark = [pytest.mark.root, pytest.mark.netns, pytest.mark.kernel]

PORT = 80


@pytest.fixture
def wires(lab):
    return lab.wires(lab.hosts(None, None))


@pytest.fixture
def start(lab, wires, compile_bpf):
    def run(*options):
        forwarder = lab.forwarder(*BOTH_PORTS, compile_bpf("cookies.c"), *options)
        forwarder.ctl("stats")
        return forwarder

    return run


def ask(wire, frame):
    wire.send(frame)
    return answer(read_frame(wire))


@ENDINGS
def test_the_secret_is_shared_and_outlasts_swaps_and_restarts(
    start, wires, compile_bpf, bpf_prog, tmp_path, how
):
    state = ("--state", tmp_path / "state")
    forwarder = start(*state, "--nb-cores", 2)
    reply = ack("ipv4", ask(wires[0], syn("ipv4")))
    assert ask(wires[1], reply) == 0
    for obj in bpf_prog("drop"), compile_bpf("cookies.c"):
        forwarder.ctl("prog", "load", obj, "--reset-all")
    assert ask(wires[0], reply) == 0
    forwarder.ctl("state", "save", tmp_path / "copy")
    end(forwarder, how)

    files = files_in(tmp_path)
    secret = files.pop("state.secret")
    assert stat.S_IMODE((tmp_path / "state.secret").stat().st_mode) == 0o600
    assert not any(secret in text or secret.hex().encode() in text for text in files.values())
    for options, result in (state, 0), ((), -EACCES), (("--state", tmp_path / "copy"), -EACCES):
        forwarder = start(*options)
        assert ask(wires[0], reply) == result
        end(forwarder)


@pytest.mark.parametrize(("size", "mode"), [(16, 0o644), (15, 0o600), (17, 0o600)])
def test_an_exposed_or_damaged_secret_is_replaced(start, wires, tmp_path, size, mode):
    path = tmp_path / "state.secret"
    path.write_bytes(bytes(size))
    path.chmod(mode)
    forwarder = start("--state", tmp_path / "state")
    assert str(path) in forwarder.stderr
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    assert len(path.read_bytes()) == 16 and any(path.read_bytes())
    reply = ack("ipv6", ask(wires[0], syn("ipv6")))
    end(forwarder)
    assert "warning" not in start("--state", tmp_path / "state").stderr
    assert ask(wires[0], reply) == 0


def test_a_secret_that_cannot_be_saved_stops_nothing(start, wires, tmp_path):
    obstacle = tmp_path / "state.secret.new"
    obstacle.mkdir()
    forwarder = start("--state", tmp_path / "state")
    assert ask(wires[0], ack("ipv4", ask(wires[0], syn("ipv4")))) == 0
    assert forwarder.stderr.count("state.secret") == 1
    obstacle.rmdir()
    end(forwarder)
    assert (tmp_path / "state.secret").exists()


def services(challenge):
    keys = [{"address": address, "port": PORT} for address in ("::ffff:" + RIGHT[0], RIGHT[1])]
    return {"services": [{"key": key, "value": challenge} for key in keys]}


def counted(forwarder):
    rows = forwarder.ctl("map", "dump", "counters", "--json").json["counters"]
    totals = [0] * 4
    for row in rows:
        slot = int(row["key"][0], 16)
        totals[slot] = sum(cpu["value"]["packets"] for cpu in row["formatted"]["values"])
    return totals


def listen(lab, server, address):
    listener = lab.cleanup.enter_context(server.socket(family_of(address), socket.SOCK_STREAM))
    listener.bind((address, PORT))
    listener.listen()
    return listener


def talk(client, listener):
    with client.socket(listener.family, socket.SOCK_STREAM) as near:
        near.connect(listener.getsockname())
        near.sendall(b"hello")
        with listener.accept()[0] as far:
            assert far.recv(10) == b"hello"


def test_a_client_connects_through_the_gate_and_a_flood_does_not(lab, bpf_prog, engine):
    client, server = lab.hosts(LEFT, RIGHT)
    [wire] = lab.wires([client])
    options = (*BOTH_PORTS, bpf_prog("syngate"), "--engine", engine)
    forwarder = lab.forwarder(*options, maps=services("WRONG_ACK"))
    for address in RIGHT:
        talk(client, listen(lab, server, address))
    challenged, admitted, known, dropped = counted(forwarder)
    assert admitted >= 2 and known >= 2 and dropped == 0

    for number in range(100, 200):
        wire.send(packets.tcp(src=f"192.0.2.{number}", dst=RIGHT[0], flags=packets.SYN))
    wait_until(lambda: counted(forwarder)[0] == challenged + 100, "the flood's challenges")
    assert counted(forwarder)[1:] == [admitted, known, 0]


def test_a_host_behind_the_gate_takes_the_connection_after_the_reset(lab, bpf_prog):
    client = client_of_host(lab)
    lab.forwarder("--iface", "p0", bpf_prog("syngate"), maps=services("RESET"))
    for address in RIGHT:
        listener = listen(lab, lab.switch, address)
        with (
            client.socket(listener.family, socket.SOCK_STREAM) as first,
            pytest.raises(ConnectionResetError),
        ):
            first.connect(listener.getsockname())
            first.recv(1)
        talk(client, listener)
