# SPDX-License-Identifier: BSD-3-Clause
"""Debian's xdp-filter objects, unchanged, give the kernel's verdicts, bytes and maps."""

import pytest

from harness import bpf, pcap, traffic

pytestmark = pytest.mark.kernel

SOURCE, DESTINATION, TCP, UDP = 1, 2, 4, 8
CAPTURE = pcap.classic(traffic.mixed())


def port_rule(port, flags):
    return {"key": int.from_bytes(port.to_bytes(2, "big"), "little"), "value": flags}


PORTS = {"filter_ports": [port_rule(22, DESTINATION | TCP), port_rule(53, SOURCE | UDP)]}
ADDRESSES = {
    "filter_ipv4": [
        {"key": "192.0.2.66", "value": SOURCE},
        {"key": "203.0.113.2", "value": DESTINATION},
    ],
    "filter_ipv6": [{"key": "2001:db8:bad::1", "value": SOURCE}],
}
STATIONS = {"filter_ethernet": [{"key": traffic.MACS[0], "value": SOURCE}]}
RULES = {
    "all": PORTS | ADDRESSES | STATIONS,
    "eth": STATIONS,
    "ip": ADDRESSES,
    "tcp": PORTS,
    "udp": PORTS,
}


@pytest.mark.parametrize("burst", [1, 32, 64])
@pytest.mark.parametrize("features", RULES)
@pytest.mark.parametrize("policy", ["alw", "dny"])
def test_matches_the_kernel(compare, policy, features, burst, engine):
    obj = bpf.libxdp_object(f"xdpfilt_{policy}_{features}")
    report = compare(obj, CAPTURE, "--engine", engine, "--burst", burst, maps=RULES[features]).json

    assert (report["result"], report["engine"], report["not_compared"]) == ("match", engine, [])
    assert report["packets"]["compared"] == report["packets"]["total"]
    assert report["maps"]["compared"] == len(RULES[features]) + 1
    assert report["verdicts"]["xdp_drop"] > 0 and report["verdicts"]["xdp_pass"] > 0
    assert features == "eth" or report["verdicts"]["xdp_aborted"] > 0
