# SPDX-License-Identifier: BSD-3-Clause
"""An installed copy of the project, used as its users would."""

import json
import os
import shlex
import subprocess

from . import packets, pcap


def output_of(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    assert done.returncode == 0, (done.stdout + done.stderr)[-4000:]
    return done.stdout


class Installation:
    def __init__(self, prefix):
        self.prefix = prefix
        self.command = prefix / "bin" / "xdpburst"
        self.programs = prefix / "share" / "xdpburst"
        self.examples = prefix / "share" / "doc" / "xdpburst" / "examples"
        [self.package] = prefix.rglob("libxdpburst.pc")
        self.libdir = self.package.parent.parent

    def flags(self, *options):
        path = os.pathsep.join([str(self.package.parent), os.environ.get("PKG_CONFIG_PATH", "")])
        env = {**os.environ, "PKG_CONFIG_PATH": path}
        return shlex.split(output_of("pkg-config", *options, "libxdpburst", env=env))

    def filter_a_capture(self, directory):
        """Returns the verdicts of the blocklist on one listed source and two others."""
        sources = ["192.0.2.7", "198.51.100.8", "198.51.100.9"]
        frames = [packets.udp(b"data", source) for source in sources]
        maps = directory / "maps.json"
        maps.write_text(json.dumps({"blocked_v4": [{"key": sources[0], "value": 0}]}))
        inputs = (self.programs / "blocklist.o", pcap.write(directory / "in.pcap", frames))
        summary = output_of(self.command, "replay", *inputs, "--maps", maps, "--json", cwd="/")
        return {name: count for name, count in json.loads(summary)["verdicts"].items() if count}


def run_example(binary, obj, **env):
    """Runs an example of the library on a null port, and returns what it prints."""
    eal = ["--no-huge", "-m", "128", "--no-pci", "--no-shconf", "--no-telemetry"]
    eal += ["--lcores", f"0@{min(os.sched_getaffinity(0))}", "--vdev", "net_null0"]
    env = {**os.environ, "RUNTIME_DIRECTORY": str(binary.parent), **env}
    return output_of(binary, *eal, "--", obj, env=env, timeout=60)
