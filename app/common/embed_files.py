# SPDX-License-Identifier: BSD-3-Clause
"""embed_files.py FILE... prints C that defines embedded_files[] of embedded.h."""

import sys
from pathlib import Path


def main(paths: list[Path]) -> None:
    print('#include "embedded.h"')
    for index, path in enumerate(paths):
        numbers = ",".join(map(str, path.read_bytes()))
        print(f"static _Alignas(8) const uint8_t file{index}[] = {{{numbers}}};")
    print("const struct embedded embedded_files[] = {")
    for index, path in enumerate(paths):
        print(f'{{"{path.name}", file{index}, sizeof(file{index})}},')
    print("{0}};")


if __name__ == "__main__":
    main([Path(name) for name in sys.argv[1:]])
