# SPDX-License-Identifier: BSD-3-Clause
"""A forwarder between hosts, each in a network namespace."""

import contextlib

from .forwarder import Forwarder
from .network import Namespace

LEFT = ("192.0.2.1", "2001:db8::1")
RIGHT = ("192.0.2.2", "2001:db8::2")
BOTH_PORTS = ("--iface", "p0", "--iface", "p1")


class Lab:
    """The forwarder's namespace, whose ports p0, p1... each lead to a host's eth0."""

    def __init__(self, cleanup):
        self.cleanup = cleanup
        self.switch = self.namespace()

    def namespace(self):
        return self.cleanup.enter_context(contextlib.closing(Namespace()))

    def hosts(self, *addresses, mtu=1500):
        hosts = [self.namespace() for _ in addresses]
        for number, (host, pair) in enumerate(zip(hosts, addresses, strict=True)):
            self.switch.connect(f"p{number}", host, mtu)
            if pair is not None:
                host.add_addresses("eth0", *pair)
        return hosts

    def wires(self, hosts):
        return [self.cleanup.enter_context(host.wire()) for host in hosts]

    def forwarder(self, *args, **options):
        return self.cleanup.enter_context(Forwarder(*args, namespace=self.switch, **options))
