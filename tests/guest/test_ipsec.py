# SPDX-License-Identifier: BSD-3-Clause
"""An IPsec tunnel that ends on an interface which fwd holds. Not every kernel has ESP."""

import pytest

from harness.host import client_of_host, datagrams_received, stop, taking
from harness.lab import LEFT, RIGHT
from harness.paths import BUILD

CIPHER = f"aead rfc4106(gcm(aes)) 0x{'5a' * 20} 128"


def add_tunnel(namespace, near, far):
    for source, destination, direction in ((near, far, "out"), (far, near, "in")):
        ends = f"src {source} dst {destination}"
        namespace.ip(f"xfrm state add {ends} proto esp spi 256 mode tunnel {CIPHER}")
        namespace.ip(f"xfrm policy add {ends} dir {direction} tmpl {ends} proto esp mode tunnel")


@pytest.mark.parametrize("way", ["iface", "af_xdp"])
def test_each_packet_of_a_tunnel_arrives_once(lab, way):
    client = client_of_host(lab)
    add_tunnel(client, LEFT[0], RIGHT[0])
    add_tunnel(lab.switch, RIGHT[0], LEFT[0])
    forwarder = lab.forwarder(*taking(way), BUILD / "bpf_progs" / "pass.o", "--engine", "rte")
    assert client.ping(RIGHT[0])
    assert datagrams_received(client, lab.switch, LEFT[0], RIGHT[0], count=20) == 20
    stop(forwarder)
