# SPDX-License-Identifier: BSD-3-Clause
"""What the end-to-end tests share. The fixtures are in conftest.py."""
