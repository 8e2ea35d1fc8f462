#!/usr/bin/env python3
# SPDX-License-Identifier: BSD-3-Clause
"""embed.py INPUT OUTPUT [SECTION]
embed.py --table OUTPUT INPUT...

Writes a file, or one section of a little-endian ELF object, as a C initialiser list. With
--table, it writes a row of name, bytes and size for each file.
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


def numbers(contents: bytes) -> str:
    return "".join(f"{byte},\n" for byte in contents)


def row(path: Path) -> str:
    contents = path.read_bytes()
    # As words, since C has no portable way to align a compound literal.
    words = (word for (word,) in struct.iter_unpack("Q", contents + bytes(-len(contents) % 8)))
    array = f"(const uint8_t *)(const uint64_t[]){{{','.join(map(hex, words))}}}"
    return f'{{"{path.name}", {array}, {len(contents)}}},\n'


def main() -> None:
    source, output, *rest = sys.argv[1:]
    if source == "--table":
        text = "".join(row(Path(name)) for name in rest)
    else:
        contents = Path(source).read_bytes()
        text = numbers(read_section(contents, rest[0].encode()) if rest else contents)
    Path(output).write_text(text)


if __name__ == "__main__":
    main()
