# SPDX-License-Identifier: BSD-3-Clause
"""Where the sources and the build are. XDPBURST_BUILD names a build directory other than build/."""

import os
from pathlib import Path

ROOT = Path(__file__).resolve().parents[3]
BUILD = Path(os.environ.get("XDPBURST_BUILD", ROOT / "build")).resolve()
BINARY = BUILD / "app" / "xdpburst"
TEST_PROGS = ROOT / "tests" / "e2e" / "progs"
