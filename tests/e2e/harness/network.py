# SPDX-License-Identifier: BSD-3-Clause
"""Network namespaces without names, which vanish with the test, and traffic inside them."""

import contextlib
import ctypes
import os
import socket
import struct
import subprocess
import threading
import time

CLONE_NEWNET = 0x40000000
ETH_P_ALL = 3
SOL_PACKET, PACKET_AUXDATA, PACKET_IGNORE_OUTGOING = 263, 8, 23
TP_STATUS_VLAN_VALID = 0x10
SO_RCVBUFFORCE = 33
UDP_SEGMENT, UDP_GRO = 103, 104
TIMEOUT = 10

_libc = ctypes.CDLL(None, use_errno=True)


def _check(result):
    if result != 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


def _current_namespace():
    return os.open("/proc/thread-self/ns/net", os.O_RDONLY)


@contextlib.contextmanager
def _coming_back():
    home = _current_namespace()
    try:
        yield
    finally:
        _check(_libc.setns(home, CLONE_NEWNET))
        os.close(home)


def wait_until(condition, what):
    # Long enough for LLVM to compile on a machine that is busy with other work.
    deadline = time.monotonic() + 6 * TIMEOUT
    while not condition():
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.005)


def family_of(address):
    return socket.AF_INET6 if ":" in address else socket.AF_INET


class Namespace:
    """Its interfaces send nothing by themselves until they are given an address."""

    def __init__(self):
        with _coming_back():
            _check(_libc.unshare(CLONE_NEWNET))
            self.fd = _current_namespace()
        self.sysctl("ipv6/conf/default/addr_gen_mode", 1)
        self.sysctl("ipv6/conf/default/disable_ipv6", 1)

    def close(self):
        os.close(self.fd)

    @contextlib.contextmanager
    def entered(self):
        """Sockets and processes that are made meanwhile belong to the namespace."""
        with _coming_back():
            _check(_libc.setns(self.fd, CLONE_NEWNET))
            yield

    def sysctl(self, name, value):
        with self.entered(), open(f"/proc/sys/net/{name}", "w") as setting:
            setting.write(str(value))

    def ip(self, *commands):
        with self.entered():
            subprocess.run(["ip", "-batch", "-"], input="\n".join(commands), text=True, check=True)

    def ifindex(self, name):
        with self.entered():
            return socket.if_nametoindex(name)

    def connect(self, name, other, mtu=1500, ifindex=None):
        """Makes a veth pair from `name` to "eth0" in the other namespace."""
        path = f"/proc/{os.getpid()}/fd/{other.fd}"
        near = f"{name} up mtu {mtu}" + (f" index {ifindex}" if ifindex else "")
        self.ip(f"link add {near} type veth peer name eth0 mtu {mtu} netns {path}")
        other.ip("link set eth0 up")

    def add_addresses(self, name, ipv4, ipv6):
        self.sysctl(f"ipv6/conf/{name}/disable_ipv6", 0)
        self.ip(f"addr add {ipv4}/24 dev {name}", f"addr add {ipv6}/64 dev {name} nodad")

    def ping(self, address, *options, wait=TIMEOUT):
        with self.entered():
            command = ["ping", "-c", "1", "-W", str(wait), *options, address]
            return subprocess.run(command, capture_output=True, check=False).returncode == 0

    def socket(self, family, kind, protocol=0):
        with self.entered():
            made = socket.socket(family, kind, protocol)
        made.settimeout(TIMEOUT)
        if kind != socket.SOCK_STREAM:
            made.setsockopt(socket.SOL_SOCKET, SO_RCVBUFFORCE, 1 << 22)
        return made

    def wire(self):
        """A raw socket on "eth0", for send() and read_frame()."""
        raw = self.socket(socket.AF_PACKET, socket.SOCK_RAW)
        raw.setsockopt(SOL_PACKET, PACKET_AUXDATA, 1)
        raw.setsockopt(SOL_PACKET, PACKET_IGNORE_OUTGOING, 1)
        raw.bind(("eth0", ETH_P_ALL))
        return raw


def read_frame(wire):
    """The next frame, with the VLAN tag that Linux took out put back."""
    frame, [(_, _, about)], _, _ = wire.recvmsg(1 << 16, 64)
    status, _, _, _, _, tci, tpid = struct.unpack("IIIHHHH", about)
    if status & TP_STATUS_VLAN_VALID:
        return frame[:12] + struct.pack("!HH", tpid, tci) + frame[12:]
    return frame


def tcp_pair(client, server, address, timeout=TIMEOUT):
    """Both ends of a connection from one namespace to an address in another."""
    with server.socket(family_of(address), socket.SOCK_STREAM) as listener:
        listener.bind((address, 0))
        listener.listen()
        with client.socket(family_of(address), socket.SOCK_STREAM) as near:
            near.settimeout(timeout)
            near.connect(listener.getsockname())
            far, _ = listener.accept()
            far.settimeout(timeout)
            return near.dup(), far


def tcp_transfer(client, server, address, data):
    """Sends the bytes, and returns what arrived."""
    near, far = tcp_pair(client, server, address)
    with near, far, far.makefile("rb") as stream:
        sender = threading.Thread(target=near.sendall, args=(data,))
        sender.start()
        received = stream.read(len(data))
        sender.join()
    return received


def udp_transfer(client, server, address, trains):
    """Sends each train of equal datagrams as one offloaded write, and returns what arrived."""
    near, far = (end.socket(family_of(address), socket.SOCK_DGRAM) for end in (client, server))
    received = []
    with near, far:
        far.bind((address, 0))
        near.connect(far.getsockname())
        for train in trains:
            near.setsockopt(socket.IPPROTO_UDP, UDP_SEGMENT, len(train[0]))
            near.send(b"".join(train))
            received.append([far.recv(1 << 16) for _ in train])
    return received
