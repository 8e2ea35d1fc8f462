# SPDX-License-Identifier: BSD-3-Clause
"""The examples of doc/devices.md, and that fwd has no more of the library than they do."""

import contextlib
import re
import subprocess

import pytest

from harness import machine, packets
from harness.forwarder import bond, dismiss, eal, environment
from harness.host import client_of_host, settings
from harness.installation import output_of
from harness.lab import LEFT, RIGHT
from harness.network import read_frame, tcp_transfer, udp_transfer, wait_until
from harness.paths import BUILD, ROOT

PAYLOAD = bytes(range(256)) * 4096


@pytest.fixture
def example(tmp_path):
    """example(name, *args) returns a function that stops it, and gives its counts."""

    def start(name, *args, namespace=None):
        log = tmp_path / "log"
        line = [BUILD / "tests" / "e2e" / f"example_{name}", *args]
        with namespace.entered() if namespace else contextlib.nullcontext(), log.open("w") as err:
            streams = {"stdout": subprocess.PIPE, "stderr": err}
            process = subprocess.Popen(line, env=environment(tmp_path), text=True, **streams)
        cleanup.enter_context(process)
        cleanup.callback(dismiss, process)
        wait_until(lambda: "serving" in log.read_text() or process.poll() is not None, "a start")
        assert process.poll() is None, log.read_text()

        def stop():
            process.terminate()
            printed, _ = process.communicate(timeout=60)
            assert process.returncode == 0, log.read_text()
            return {key: int(value) for key, value in map(str.split, printed.splitlines())}

        return stop

    with contextlib.ExitStack() as cleanup:
        yield start


@pytest.mark.root
@pytest.mark.netns
def test_a_nic_is_set_up_and_sends_what_the_program_returns(lab, example, bpf_prog):
    stop = example("nic", *eal("net_tap0,iface=eth0"), bpf_prog("macswap"), namespace=lab.switch)
    [wire] = lab.wires([lab.switch])
    wire.send(packets.udp())
    assert read_frame(wire)[:6] == packets.udp()[6:12]
    counts = stop()
    assert (counts["received"], counts["transmitted"], counts["passed_bytes"]) == (1, 1, 0)


def test_a_bond_is_found_and_stopped_with_every_packet_counted(example, bpf_prog):
    stop = example("nic", *eal("net_null0", "net_null1", bond(0, 0, 1)), bpf_prog("pass"))
    counts = stop()
    assert counts["passed_bytes"] == 64 * counts.get("received", 0)
    assert counts["mbufs_not_returned"] == 0


@pytest.mark.root
@pytest.mark.netns
@pytest.mark.kernel
@pytest.mark.parametrize("program", ["pass", "drop"])
def test_an_application_stands_in_front_of_the_host(lab, example, bpf_prog, program):
    client = client_of_host(lab)
    before = settings(lab.switch)
    stop = example("host", *eal(), bpf_prog(program), "p0", namespace=lab.switch)
    if program == "pass":
        assert tcp_transfer(client, lab.switch, RIGHT[1], PAYLOAD) == PAYLOAD
    else:
        assert not client.ping(RIGHT[0], wait=0.2)
    counts = stop()
    assert counts["received"] == counts[f"xdp_{program}"]
    assert program == "drop" or counts["gro_out"] < counts["gro_in"]
    assert settings(lab.switch) == before
    assert client.ping(RIGHT[0])


@pytest.mark.root
@pytest.mark.netns
@pytest.mark.kernel
@pytest.mark.skipif(machine.is_linux_before(6, 2), reason="Linux takes merged UDP from 6.2 on")
def test_an_application_leads_a_port_into_a_tap_device(lab, example, bpf_prog):
    [client] = lab.hosts(LEFT)
    ports = eal("net_af_packet0,iface=p0")
    stop = example("tap", *ports, bpf_prog("pass"), "inside", namespace=lab.switch)
    lab.switch.add_addresses("inside", *RIGHT)
    train = [bytes([number]) * 100 for number in range(10)]
    assert udp_transfer(client, lab.switch, RIGHT[0], [train]) == [train]
    counts = stop()
    assert counts["gro_out"] < counts["gro_in"]
    assert counts["mbufs_not_returned"] == 0


def test_fwd_includes_no_private_header_of_the_library():
    app = ROOT / "app"
    private = [path for path in (ROOT / "lib").rglob("*.h") if "include" not in path.parts[-3:]]
    private_names = {path.name for path in [*private, *(ROOT / "drivers").glob("*.h")]}
    places = [app, *app.iterdir()]
    sources = "".join(path.read_text() for path in (app / "fwd").glob("*.[ch]"))
    included = set(re.findall(r'^#include [<"](.*)[>"]', sources, re.MULTILINE))
    foreign = {name for name in included if not any((place / name).exists() for place in places)}
    assert "xdpburst.h" in foreign
    assert {name for name in foreign if name.rpartition("/")[2] in private_names} == set()
    assert not any(".." in name for name in included)


def test_fwd_calls_only_exported_functions():
    def symbols(*args):
        listed = output_of("nm", "-j", *args).split()
        return {name.partition("@")[0] for name in listed if name.startswith("xdpb_")}

    objects = list((BUILD / "app" / "libcommands.a.p").glob("fwd_*.o"))
    current = [path for path in objects if (ROOT / "app" / "fwd" / path.name[4:-2]).exists()]
    called = symbols("-u", *current)
    assert "xdpb_devices_start" in called
    assert called - symbols("-D", "--defined-only", BUILD / "lib" / "libxdpburst.so") == set()


def test_fwd_has_an_option_for_each_cure_that_the_library_names():
    sources = "".join(path.read_text() for path in (ROOT / "drivers").glob("*.c"))
    texts = re.findall(r'"(?:[^"\\\n]|\\.)*"', sources)
    cures = set(re.findall(r"`\w+`", "".join(texts)))
    table = (ROOT / "app" / "fwd" / "port_message.c").read_text()
    assert cures == set(re.findall(r"`\w+`", table))
