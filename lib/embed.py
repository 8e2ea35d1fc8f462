#!/usr/bin/env python3
# SPDX-License-Identifier: BSD-3-Clause
"""embed.py INPUT OUTPUT [SECTION]

Writes a file, or one section of a little-endian ELF object, as a C initialiser list.
"""

import struct
import sys
from pathlib import Path


def read_section(elf: bytes, wanted: bytes) -> bytes:
    table, entry_size, count, names_index = struct.unpack_from("<Q10xHHH", elf, 40)
    headers = [struct.unpack_from("<I20xQQ", elf, table + i * entry_size) for i in range(count)]
    names = headers[names_index][1]
    for name, offset, size in headers:
        if elf.startswith(wanted + b"\0", names + name):
            return elf[offset : offset + size]
    sys.exit(f"the object has no section {wanted.decode()}")


def main() -> None:
    source, output = map(Path, sys.argv[1:3])
    contents = source.read_bytes()
    if len(sys.argv) > 3:
        contents = read_section(contents, sys.argv[3].encode())
    output.write_text("".join(f"{byte},\n" for byte in contents))


if __name__ == "__main__":
    main()
