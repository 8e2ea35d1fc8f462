# SPDX-License-Identifier: BSD-3-Clause
"""An object in the kernel's native XDP, through libbpf."""

import ctypes
import os

XDP_FLAGS_DRV_MODE = 4


class NativeObject:
    def __init__(self, path):
        self.libbpf = ctypes.CDLL("libbpf.so.1")
        self.libbpf.bpf_object__open_file.restype = ctypes.c_void_p
        self.libbpf.bpf_object__find_program_by_name.restype = ctypes.c_void_p
        self.handle = ctypes.c_void_p(self.libbpf.bpf_object__open_file(os.fsencode(path), None))
        assert self.handle and self.libbpf.bpf_object__load(self.handle) == 0

    def close(self):
        self.libbpf.bpf_object__close(self.handle)

    def program_fd(self, name):
        program = self.libbpf.bpf_object__find_program_by_name(self.handle, name.encode())
        return self.libbpf.bpf_program__fd(ctypes.c_void_p(program))

    def update(self, namespace, map_name, key, value):
        """An ifindex in a devmap's value is looked up in the namespace."""
        fd = self.libbpf.bpf_object__find_map_fd_by_name(self.handle, map_name.encode())
        with namespace.entered():
            assert self.libbpf.bpf_map_update_elem(fd, key, value, ctypes.c_uint64(0)) == 0

    def attach(self, namespace, interface, name):
        """The program stays until the interface goes."""
        ifindex, fd = namespace.ifindex(interface), self.program_fd(name)
        with namespace.entered():
            assert self.libbpf.bpf_xdp_attach(ifindex, fd, XDP_FLAGS_DRV_MODE, None) == 0
