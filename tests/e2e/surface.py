# SPDX-License-Identifier: BSD-3-Clause
"""Lists the names that users can rely on. Run as a script, it prints a release's names.txt."""

import re
import tempfile
from pathlib import Path

from harness import command, pcap
from harness.control import Client
from harness.forwarder import Forwarder, eal
from harness.installation import output_of
from harness.network import wait_until
from harness.paths import BUILD, ROOT

SAMPLES = ROOT / "tests" / "compat" / "0.1"
OBJECT, CAPTURE, MAPS = (SAMPLES / name for name in ("sample.o", "traffic.pcap", "maps.json"))
SUBJECT = (OBJECT, "--prog", "sample", "--engine", "rte", "--maps", MAPS)
COUNTER_GROUPS = ("verdicts", "delivered", "dropped", "details")
# Objects whose keys are listed as counters, or come from the program or the machine.
UNLISTED = (*COUNTER_GROUPS, "counters", "globals", "formatted", "dump.maps", "mitigations")
TYPES = {bool: "boolean", int: "number", float: "number", str: "text", type(None): "null"}


def keys(path, value):
    """A line for each value within: its path and its type."""
    if isinstance(value, list):
        return {f"{path} list"}.union(*(keys(f"{path}[]", item) for item in value))
    if not isinstance(value, dict):
        return {f"{path} {TYPES[type(value)]}"}
    if path.endswith(UNLISTED):
        return {f"{path} object"}
    return set().union(*(keys(f"{path}.{key}", item) for key, item in value.items()))


def report(name, *args, **options):
    return keys(name, command.run(*args, "--json", **options).json)


def symbols(_):
    listed = output_of("nm", "-D", "--defined-only", "-j", BUILD / "lib" / "libxdpburst.so")
    return {symbol for symbol in listed.split() if "@@" in symbol}


def options(_):
    found = set()
    for name in re.findall(r"^  ([a-z]+)  ", command.run("--help").stdout, re.M):
        text = command.run(name, "--help").stdout
        for letter, option, value in re.findall(r"^  (-\w, )?(--[a-z-]+) ?(\S*)", text, re.M):
            choices = value.split("|") if value.islower() else ["VALUE"] if value else [""]
            found |= {f"{name} {option} {choice}".strip() for choice in choices}
            found |= {f"{name} {letter[:2]}"} if letter else set()
        verbs = text.partition("Commands:")[2].partition("Options:")[0]
        found |= {f"{name} {verb}" for verb in re.findall(r"^  ([a-z]+(?: [a-z]+)?)", verbs, re.M)}
    return found


def counters(_):
    summary = command.run("replay", *SUBJECT, CAPTURE, "--json").json
    return {f"{group}.{name}" for group in COUNTER_GROUPS for name in summary[group]}


def reports(directory):
    trace, events = directory / "trace", directory / "events"
    found = report("check", "check", OBJECT, "--engine", "rte")
    for program in ("sample", "careless"):
        files = ("--trace", trace, "--events", events, "--out", directory / "out")
        found |= report("replay", "replay", *SUBJECT[:2], program, *SUBJECT[3:], CAPTURE, *files)
        found |= keys("trace", command.json_lines(trace)) | keys(
            "events", command.json_lines(events)
        )
        found |= {f"out/{path.name}" for path in (directory / "out").iterdir()}
    found |= report("bench", "bench", *SUBJECT, CAPTURE)
    found |= report("bench", "bench", *SUBJECT, CAPTURE, "--packets", 10)
    found |= report("suite", "bench", "--quick", "--only", "sorting", "--engine", "rte")
    return found | report("compare", "compare", *SUBJECT, CAPTURE, "--against", SAMPLES / "results")


def kernel(_):
    found = report("check", "check", *SUBJECT, "--kernel")
    return found | report("compare", "compare", *SUBJECT, CAPTURE)


def watch(forwarder):
    views = []

    def has_every_row():
        views.append(forwarder.ctl("watch", "--count", 1, "--interval", 50, "--json").json)
        return views[-1]["delivered"] and views[-1]["dropped"]

    wait_until(has_every_row, "a view of traffic")
    return keys("ctl-watch", views[-1])


def ctl(forwarder, directory):
    found = watch(forwarder)
    for verb, *operands in (
        ["port list"],
        ["prog list"],
        ["map list"],
        ["map lookup", "totals", 0],
        ["map load", MAPS],
        ["global get"],
        ["state save"],
        ["stats"],
        ["prog load", OBJECT, "--prog", "sample", "--set", "mark=7"],
    ):
        answer = forwarder.ctl(*verb.split(), *operands, "--json").json
        found |= keys(f"ctl-{verb.replace(' ', '-')}", answer)
    forwarder.ctl("metrics", directory / "metrics")
    for name, labels in re.findall(r"^(\w+){(.*)}", (directory / "metrics").read_text(), re.M):
        found |= {f"{name} {label}" for label in re.findall(r'(\w+)="', labels)}
    return found


def protocol(client):
    hello = client.call("hello")
    found = keys("hello", hello) | {f"command {name}" for name in hello["commands"]}
    found |= keys("answer", client.ask("map.dump", map="none", id=1))
    return found | keys("stats", client.call("stats")) | keys("dump", client.call("map.dump"))


def control(directory):
    capture = pcap.write(directory / "in.pcap", pcap.read_frames(CAPTURE)[:6])
    ports = eal(f"net_pcap0,rx_pcap={capture},infinite_rx=1", "net_null0")
    files = ("--state", directory / "state", "--events", "/dev/null")
    with (
        Forwarder(*ports, *SUBJECT, *files, "--port-prog", "1=careless") as forwarder,
        Client(forwarder) as client,
    ):
        wait_until(lambda: client.call("stats")["faults"], "a fault")
        found = protocol(client)
        with Client(forwarder) as capturing:
            capturing.call("capture.start")
            found |= keys("packet", capturing.read())
        found |= ctl(forwarder, directory)
        return found | keys("fwd", forwarder.stop())


GROUPS = {each.__name__: each for each in (symbols, options, counters, reports, kernel, control)}

if __name__ == "__main__":
    for group, gather in GROUPS.items():
        with tempfile.TemporaryDirectory() as scratch:
            print(*(f"{group}: {name}" for name in sorted(gather(Path(scratch)))), sep="\n")
