# SPDX-License-Identifier: BSD-3-Clause
"""embed.py FILE NAME prints C that defines NAME and NAME_size as the bytes of FILE."""

import sys
from pathlib import Path


def main(path: str, name: str) -> None:
    data = Path(path).read_bytes()
    print("#include <stdint.h>")
    print(f"const uint32_t {name}_size = {len(data)};")
    print(f"_Alignas(8) const uint8_t {name}[] = {{{', '.join(map(str, data))}}};")


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2])
