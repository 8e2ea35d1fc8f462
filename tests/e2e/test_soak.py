# SPDX-License-Identifier: BSD-3-Clause
"""The short form of soak.py."""

import pytest
from soak import soak


@pytest.mark.netns
def test_a_short_soak():
    assert soak(packet_count=10**6, rounds=40, seconds=300, engine="rte")["packets"] >= 10**6
