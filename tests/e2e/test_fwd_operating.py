# SPDX-License-Identifier: BSD-3-Clause
"""fwd as an operator runs it: programs by port, saved state, and the prompt."""

import contextlib
import json
import os
import pty
import re
import signal
import subprocess
import sys
import termios
from pathlib import Path

import pytest

from harness import packets, pcap
from harness.forwarder import Forwarder, dismiss, eal, environment
from harness.network import TIMEOUT, wait_until
from harness.paths import BINARY

TWO_PROGRAMS = """
__u64 seen;
SEC("xdp") int bounce(struct xdp_md *ctx) { seen++; return XDP_TX; }
SEC("xdp") int discard(struct xdp_md *ctx) { seen++; return XDP_DROP; }
"""
TWO_PORTS = eal("net_null0", "net_null1")
PROMPT = "xdpburst> "


def number_in(raw):
    return int.from_bytes(bytes(int(byte, 16) for byte in raw), sys.byteorder)


def packets_counted(path):
    [totals] = json.loads(path.read_text())["totals"]
    return sum(number_in(cpu["value"][:8]) for cpu in totals["values"])


def test_ports_run_different_programs_of_one_object(compile_bpf, tmp_path):
    options = ("--prog", "bounce", "--port-prog", "1=discard", "--dump-maps", tmp_path / "dump")
    with Forwarder(*TWO_PORTS, compile_bpf(TWO_PROGRAMS), *options) as forwarder:
        forwarder.let_run()
        report = forwarder.stop()
    first, second = report["ports"]
    assert (first["program"], second["program"]) == ("bounce", "discard")
    assert first["received"] == first["sent"] == report["verdicts"]["xdp_tx"] > 0
    assert second["received"] == second["dropped"] == report["verdicts"]["xdp_drop"] > 0
    [data] = json.loads((tmp_path / "dump").read_text())[".bss"]
    assert number_in(data["value"]) == report["received"]


def test_a_port_runs_another_object_with_its_own_maps(bpf_prog, tmp_path):
    source = pcap.write(tmp_path / "in.pcap", [packets.udp(b"x", "192.0.2.7")])
    devices = eal(*(f"net_pcap{n},rx_pcap={source},infinite_rx=1" for n in range(2)))
    maps = tmp_path / "maps.json"
    maps.write_text(json.dumps({"blocked_v4": [{"key": "192.0.2.7", "value": 0}]}))
    options = ("--port-object", f"0={bpf_prog('blocklist')}", "--port-maps", f"0={maps}")
    with Forwarder(*devices, bpf_prog("blocklist"), *options) as forwarder:
        forwarder.let_run()
        report = forwarder.stop()
    assert report["verdicts"]["xdp_drop"] == report["ports"][0]["received"] > 0
    assert report["verdicts"]["xdp_pass"] == report["ports"][1]["received"] > 0


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGHUP])
def test_each_object_keeps_its_state_over_restarts(bpf_prog, tmp_path, how):
    options = ("--port-object", f"1={bpf_prog('counter')}", "--state", tmp_path / "state")
    totals = [0, 0]
    for _ in range(2):
        with Forwarder(*TWO_PORTS, bpf_prog("counter"), *options, "--burst", 5) as forwarder:
            forwarder.let_run()
            ports = forwarder.stop(how)["ports"]
        totals = [total + port["received"] for total, port in zip(totals, ports, strict=True)]
        assert [
            packets_counted(tmp_path / name) for name in ("state", "state.port-net_null1")
        ] == totals


def test_a_reader_that_leaves_ends_the_run_with_its_state(bpf_prog, tmp_path):
    reader, writer = os.pipe()
    os.close(reader)
    command = [BINARY, "fwd", *TWO_PORTS, bpf_prog("counter"), "--state", tmp_path / "state"]
    with open(writer, "w") as output:
        options = {"stdout": output, "env": environment(tmp_path), "timeout": TIMEOUT}
        assert (
            subprocess.run([*command, "--stats-period=1"], check=False, **options).returncode == 2
        )
    assert packets_counted(tmp_path / "state") > 0


def test_the_final_report_follows_a_replaced_program(bpf_prog, tmp_path):
    with Forwarder(*TWO_PORTS, bpf_prog("drop"), "--dump-maps", tmp_path / "dump") as forwarder:
        forwarder.ctl("prog", "load", bpf_prog("counter"))
        report = forwarder.stop()
    assert report["object"] == str(bpf_prog("counter"))
    assert packets_counted(tmp_path / "dump") == report["verdicts"]["xdp_pass"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--port-prog drop", "takes a port's number"),
        ("--port-prog 1=", "takes a port's number"),
        ("--port-prog 64=drop", "takes a port's number"),
        ("--port-prog 1=a --port-prog 1=b", "port 1 twice"),
        ("--port-prog 2=drop", "port 2, which is not in use"),
        ("--port-prog 1=missing", "missing"),
        ("--port-maps 1=maps.json", "needs a --port-object"),
        ("--port-object 1=missing.o", "missing.o"),
        ("--state state --forward-mode io", "runs no program"),
        ("--state no-such-directory/state", "no-such-directory"),
        ("--socket no-such-directory/socket", "no-such-directory"),
    ],
)
def test_wrong_options(xdpburst, bpf_prog, tmp_path, options, message):
    where = {"cwd": tmp_path, "env": environment(tmp_path)}
    result = xdpburst("fwd", *TWO_PORTS, bpf_prog("drop"), *options.split(), status=2, **where)
    assert message in result.stderr


@pytest.fixture
def script(xdpburst, bpf_prog, tmp_path):
    """script(text, *options) runs it at the prompt, on the blocklist."""

    def run(text, *options):
        arguments = ("fwd", *TWO_PORTS, "-i", bpf_prog("blocklist"), *options)
        return xdpburst(*arguments, stdin=text.encode(), env=environment(tmp_path))

    return run


def test_the_prompt_waits_for_start(script):
    lines = script("show port stats all\nquit\nstart\n", "--json").stdout.splitlines()
    first, second, final = map(json.loads, lines)
    assert (first["name"], second["name"], final["received"]) == ("net_null0", "net_null1", 0)


def test_start_stop_clear_and_set_burst(bpf_prog):
    options = (bpf_prog("drop"), "-i", "--auto-start", "--burst", 64)
    with Forwarder(*TWO_PORTS, *options, stdin=subprocess.PIPE) as forwarder:

        def ask(*lines):
            known = forwarder.stdout.count("\n")
            forwarder.process.stdin.write("".join(f"{line}\n" for line in lines).encode())
            forwarder.process.stdin.flush()
            wait_until(lambda: forwarder.stdout.count("\n") > known, lines[-1])
            return json.loads(forwarder.stdout.splitlines()[-1])

        forwarder.let_run()
        before = ask("stop")
        assert before["received"] == 64 * before["details"]["bursts"] > 0
        assert ask("clear port stats 1", "show port stats 1")["received"] == 0
        assert ask("show  port\tstats net_null0")["received"] == before["ports"][0]["received"]
        ask("start", "set burst 3", "clear port xstats all", "show port stats 0")
        wait_until(lambda: ask("show port stats 0")["received"] > 0, "packets")
        after = ask("stop")
        assert after["received"] > before["received"]
        ask("clear port stats all", "start", "show fwd stats all")
        wait_until(lambda: ask("show port stats 1")["received_pps"] > 0, "a rate")
        wait_until(lambda: ask("show port stats 1")["received"] > 0, "packets since the clearing")
        ask("stop")
        extended = ask("show port xstats 1")
        assert extended["received"] == 3 * extended["details"]["bursts"] > 0
        assert extended["driver"]["rx_good_packets"] == extended["verdicts"]["xdp_drop"]
        forwarder.stop()


@pytest.mark.parametrize("line_end", ["\r\n", "\r"])
def test_ctl_commands_run_in_order(script, tmp_path, line_end):
    (tmp_path / "my rules").write_text('{"blocked_v4": [{"key": "192.0.2.8", "value": 8}]}')
    lines = [
        "\ufeff# As Windows saves it, and with no last newline.",
        'map update blocked_v4 ["0xc0", "0x00", "0x02", "0x07"] 7',
        "",
        f"  map load '{tmp_path}/my rules'",
        "map delete blocked_v4 192.0.2.7",
        "map update blocked_v4 192.0.2.9 9",
        "map dump blocked_v4",
    ]
    result = script(line_end.join(lines))
    assert set(re.findall(r"192\.0\.2\.\d", result.stdout)) == {"192.0.2.8", "192.0.2.9"}
    assert all(line.startswith(("EAL", "xdpburst: note")) for line in result.stderr.splitlines())


def test_wrong_lines_are_explained_and_survived(script):
    mistakes = {
        "frobnicate \x1b[2J": r"unknown command 'frobnicate \x1b[2J'",
        "show ports": "there is 'show port stats PORT|all'",
        "strat": "did you mean 'start'?",
        "show port stat all": "did you mean 'show port stats'?",
        "mpa dump x": "did you mean 'map dump'?",
        "start now": "unknown command 'start now'",
        "show port stats 2": "there is no port '2'",
        "set burst 65": "1 to 64 packets, not '65'",
        "stop": "not forwarding",
        "map dump 'open": "not closed",
        'map lookup blocked_v4 {"a"': "bad JSON",
        "map dump blocked_v5": "blocked_v5",
        "map dump --jsno": "did you mean '--json'?",
        "map update a b --if never": "takes any|noexist|exist",
        "stats --socket other": "takes no --socket",
        "quit\0": "NUL",
        "quit" + " " * 70000: "longer than 65536",
    }
    result = script("\n".join([*mistakes, "map --help", "help"]))
    assert [message for message in mistakes.values() if message not in result.stderr] == []
    assert "set burst N" in result.stdout and "map dump" in result.stdout


class Terminal:
    """fwd on a pseudo-terminal of its own."""

    def __init__(self, directory, *args):
        self.master, self.slave = pty.openpty()
        os.set_blocking(self.master, False)
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), self.slave)
        command = ["setsid", "--ctty", BINARY, "fwd", *args]
        self.process = subprocess.Popen(command, env=environment(directory), **streams)
        self.screen = ""

    def shows(self, *texts):
        """Waits for the texts in turn."""

        def has(text):
            with contextlib.suppress(BlockingIOError):
                self.screen += os.read(self.master, 1 << 16).decode().replace("\x1b[0K", "")
            return text in self.screen

        for text in texts:
            wait_until(lambda text=text: has(text), repr(text))
            self.screen = self.screen.partition(text)[2]

    def type(self, keys, *texts):
        os.write(self.master, keys.encode())
        self.shows(*texts)

    def close(self):
        dismiss(self.process)
        os.close(self.master)
        os.close(self.slave)


@pytest.fixture
def terminal(bpf_prog, tmp_path):
    with contextlib.closing(Terminal(tmp_path, *TWO_PORTS, bpf_prog("blocklist"), "-i")) as made:
        made.shows(PROMPT)
        yield made


def test_a_terminal_shows_progress_until_ctrl_c(bpf_prog, tmp_path):
    with contextlib.closing(Terminal(tmp_path, *TWO_PORTS, bpf_prog("drop"))) as terminal:
        terminal.shows("stop with Ctrl-C", "forwarding", "packets")
        terminal.type("\x03", "mbufs not returned")
        assert terminal.process.wait(TIMEOUT) == 0


def test_the_terminal_completes_and_remembers(terminal, tmp_path):
    terminal.type("sh\tp\tst\t", "show port stats ")
    terminal.type("\t", " net_null0", " net_null1", " all", PROMPT)
    terminal.type("n\t1\r", "name:", "net_null1", PROMPT)
    terminal.type("\x1b[A\r", "show port stats net_null1", "ifindex:", PROMPT)
    terminal.type("ma\tdu\tblocked_v\t", "map dump blocked_v", "blocked_v4", PROMPT)
    (tmp_path / "rules.json").touch()
    terminal.type(f"\x03map load {tmp_path}/rul\t", "rules.json ")
    terminal.type("\x03quit" + " " * 600 + "\r", "longer than", PROMPT)


def test_ctrl_c_ends_only_the_running_command(terminal):
    terminal.type("start\r", "forwarding on", PROMPT)
    terminal.type("watch\r", "net_null1")
    terminal.type("\x03", PROMPT)
    terminal.type("\x04", "mbufs not returned")
    assert terminal.process.wait(TIMEOUT) == 0
    assert termios.tcgetattr(terminal.slave)[3] & termios.ECHO


@pytest.mark.parametrize("source", ["-", "fifo"])
def test_ctrl_c_ends_a_command_that_waits_for_its_file(terminal, tmp_path, source):
    os.mkfifo(tmp_path / "fifo")
    terminal.type(f"map load {source if source == '-' else tmp_path / source}\r")
    wait_until(lambda: termios.tcgetattr(terminal.slave)[3] & termios.ISIG, "the command")
    terminal.type("\x03", "Interrupted", PROMPT)
    terminal.type("map list\r", "blocked_v4", PROMPT)


def test_a_signal_ends_the_running_command_too(terminal):
    terminal.type("events\r", "following events")
    terminal.process.send_signal(signal.SIGTERM)
    terminal.shows("mbufs not returned")
    assert terminal.process.wait(TIMEOUT) == 0


def test_the_prompt_needs_no_socket(xdpburst, bpf_prog, tmp_path):
    env = {**environment(tmp_path), "XDPBURST_RUN_DIR": str(tmp_path / "no" / "such")}
    result = xdpburst("fwd", *TWO_PORTS, "-i", bpf_prog("blocklist"), stdin=b"map list", env=env)
    assert "cannot put a control socket" in result.stderr and "blocked_v4" in result.stdout


def test_a_signal_restores_the_terminal(terminal):
    assert not termios.tcgetattr(terminal.slave)[3] & termios.ECHO
    terminal.process.send_signal(signal.SIGINT)
    terminal.shows("mbufs not returned")
    assert terminal.process.wait(TIMEOUT) == 0
    assert termios.tcgetattr(terminal.slave)[3] & termios.ECHO


def test_idle_workers_can_sleep(bpf_prog):
    with Forwarder(*eal("net_ring0", lcores=2), bpf_prog("pass"), "--idle-sleep", 1000) as running:

        def most_sleeps():
            tasks = Path(f"/proc/{running.process.pid}/task").iterdir()
            others = [task for task in tasks if task.name != str(running.process.pid)]
            statuses = "".join((task / "status").read_text() for task in others)
            return max(map(int, re.findall(r"\nvoluntary_ctxt_switches:\s*(\d+)", statuses)))

        wait_until(lambda: most_sleeps() > 100, "the worker to sleep")
        running.stop()


def test_two_forwarders_without_hugepages_run_side_by_side(bpf_prog, tmp_path):
    line = ["--no-huge", "--no-pci", "--vdev", "net_null0,no-rx=1", "--", bpf_prog("drop")]
    line += ["--engine", "rte", "--idle-sleep", 10000]
    env = {"RUNTIME_DIRECTORY": tmp_path}
    with Forwarder(*line, env=env) as first, Forwarder(*line, env=env) as second:
        first.stop()
        second.stop()
