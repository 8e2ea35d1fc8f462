# SPDX-License-Identifier: BSD-3-Clause
"""Under a flood the cause is counted, control answers, and a stop accounts for every packet."""

import signal

import pytest

from harness.bpf import compile_bpf
from harness.control import Client
from harness.floods import LIVE_FLOWS, PREFIXES, TABLE_SIZE, cpumap, flooded, tiny_segments
from harness.network import wait_until


def usage(stats, name):
    (row,) = (row for row in stats["maps"] if row["map"] == name)
    return row


def metric(client, name, label):
    rows = client.call("metrics")["text"].splitlines()
    (row,) = (row for row in rows if row.startswith(f"xdpburst_{name}{{") and label in row)
    return int(row.split()[-1])


def swap(client, program):
    floods = compile_bpf("floods.c").read_bytes()
    return client.call("prog.load", object_file=floods, prog=program)


def flow(number):
    return {"words": [number, 0]}


def test_spoofed_sources_leave_live_flows_in_a_small_lru():
    with flooded("spoofed") as forwarder, Client(forwarder) as client:
        stats = client.wait_for(lambda s: usage(s, "recent")["evictions"] > 2e6, "evictions")
        assert usage(stats, "recent")["entries"] <= TABLE_SIZE
        assert metric(client, "map_evictions_total", '"recent"') > 2e6
        # An entry holds the number of the packet that made it.
        for number in range(LIVE_FLOWS):
            entry = client.call("map.lookup", map="recent", key=flow(number))
            assert entry["formatted"]["value"] < 1e5
        report = forwarder.stop()
    assert report["verdicts"]["xdp_tx"] == report["received"]


def test_a_full_hash_serves_its_flows_and_takes_more_once_there_is_room():
    with flooded("crowded") as forwarder, Client(forwarder) as client:
        stats = client.wait_for(lambda s: usage(s, "flows")["refusals"] > 1e6, "refusals")
        assert usage(stats, "flows")["entries"] == TABLE_SIZE
        assert metric(client, "map_refusals_total", '"flows"') > 1e6
        assert (
            client.ask("map.update", map="flows", key=flow(-1 % 2**64), value=0)["error"]["code"]
            == "E2BIG"
        )
        client.call("map.update", map="flows", key=flow(0), value=0)
        client.call("map.delete", map="flows", key=flow(LIVE_FLOWS + 1))
        client.wait_for(lambda s: usage(s, "flows")["entries"] == TABLE_SIZE, "a new flow")
        report = forwarder.stop()
    assert (
        report["received"] / 4 < report["verdicts"]["xdp_tx"] < report["received"] / 4 + TABLE_SIZE
    )


def test_keys_chosen_to_collide_each_have_their_entry():
    with flooded("colliding") as forwarder, Client(forwarder) as client:
        stats = client.wait_for(lambda s: s["counters"]["received"] > 1e5, "packets")
        assert (usage(stats, "flows")["entries"], usage(stats, "flows")["refusals"]) == (512, 0)
        report = forwarder.stop()
    assert report["verdicts"]["xdp_tx"] == report["received"]


def test_a_million_prefixes():
    with flooded("routed") as forwarder, Client(forwarder) as client:
        stats = client.wait_for(lambda s: s["counters"]["received"] > 1.1 * PREFIXES, "packets")
        assert (usage(stats, "routes")["entries"], usage(stats, "routes")["refusals"]) == (
            PREFIXES,
            1,
        )
        assert "routes" in swap(client, "routed")["carried"]
        client.let_packets_pass()
        report = forwarder.stop()
    # Each packet found its own prefix, but those for the one that did not fit.
    assert report["verdicts"]["xdp_aborted"] == 0
    assert report["verdicts"]["xdp_drop"] == report["received"] // (PREFIXES + 1)


@pytest.mark.root
@pytest.mark.netns
def test_tiny_segments_of_distinct_flows_go_through_gro_unmerged(lab, tmp_path):
    with tiny_segments(tmp_path, lab.switch, 512) as forwarder, Client(forwarder) as client:
        client.wait_for(lambda s: s["counters"]["gro_out"] > 20000, "frames")
        report = forwarder.stop()
    details = report["details"]
    assert (
        details["gro_in"]
        == details["gro_out"]
        == report["delivered"]["passed"]
        == report["received"]
    )


def test_a_full_cpumap_ring_drops_and_can_be_replaced():
    options = {"maps": cpumap("slow", 8), "lcores": 2}
    with (
        flooded("handing_over", **options) as forwarder,
        Client(forwarder) as client,
    ):
        client.wait_for(lambda s: s["counters"]["cpumap_full"] > 1e5, "drops")
        assert metric(client, "dropped_packets_total", '"cpumap_full"') > 1e5
        client.call("map.update", map="cpus", key=0, value={"qsize": 64, "prog": "slow"})
        assert [ring["capacity"] for ring in client.call("stats")["rings"]] == [64]
        report = forwarder.stop()
    dropped = report["dropped"]
    assert dropped["cpumap_full"] + dropped["cpumap_dropped"] == report["received"]


def test_records_that_overflow_a_ring_buffer_are_counted():
    with flooded("reporting", "--events", "/dev/null") as forwarder, Client(forwarder) as client:
        (row,) = client.wait_for(lambda s: s["lost_events"], "losses")["lost_events"]
        assert (row["event"], row["map"]) == ("ringbuf", "records")
        assert metric(client, "lost_events_total", 'map="records"') >= row["lost"] > 0
        assert "lost events:" in forwarder.ctl("stats").stdout
        report = forwarder.stop()
    # Losses after the last record have no event to carry them.
    assert 0 < report["events"]["lost"] <= report["received"] - report["events"]["ringbuf"]


def test_a_program_that_spins_can_be_watched_and_replaced():
    with flooded("spinning", "--burst", 64) as forwarder, Client(forwarder) as client:
        (fault,) = client.wait_for(lambda s: s["faults"], "a fault")["faults"]
        assert (fault["check"], fault["file"].endswith("floods.c")) == ("loop budget", True)
        client.call("map.update", map="flows", key=flow(1), value=1)

        def a_swap_has_cut_packets_short():
            swap(client, "spinning")
            return client.call("global.get", name="cut_short")["globals"]["cut_short"] > 0

        wait_until(a_swap_has_cut_packets_short, "a swap that did not wait for the whole burst")
        report = forwarder.stop(signal.SIGTERM)
    assert report["dropped"]["fault"] == report["received"]


# With their whole budgets, the frames in this ring would take longer than any wait here.
FULL_RING = {"maps": cpumap("spinning_later", 16384), "lcores": 2}


def fill_ring(client):
    client.wait_for(lambda s: s["counters"]["cpumap_full"] > 0, "a full ring")


def test_a_stop_does_not_wait_for_a_ring_of_frames_that_spin():
    with (
        flooded("handing_over", **FULL_RING) as forwarder,
        Client(forwarder) as client,
    ):
        fill_ring(client)
        report = forwarder.stop(signal.SIGTERM)
    assert report["dropped"]["cpumap_aborted"] >= 16384


def test_a_replaced_program_does_not_spin_on_in_its_ring():
    with (
        flooded("handing_over", **FULL_RING) as forwarder,
        Client(forwarder) as client,
    ):
        fill_ring(client)
        swap(client, "spoofed")
        client.wait_for(
            lambda s: s["counters"]["cpumap_dequeued"] == s["counters"]["cpumap_enqueued"],
            "an empty ring",
        )


def test_only_the_program_that_leaves_is_hurried():
    floods = compile_bpf("floods.c")
    other = ("--port-object", f"1={floods}", "--port-prog", "1=lengthy", "--nb-cores", 2)
    with (
        flooded("spinning", "--burst", 64, *other, ports=2, lcores=2) as forwarder,
        Client(forwarder) as client,
    ):

        def a_swap_has_cut_packets_short():
            client.call("prog.load", object_file=floods.read_bytes(), prog="spinning", port="0")
            return client.call("global.get", name="cut_short", port="0")["globals"]["cut_short"]

        wait_until(a_swap_has_cut_packets_short, "a swap that did not wait for the whole burst")
        counters = client.call("stats")["ports"][1]["counters"]
    assert counters["xdp_drop"] > 0 == counters["fault"]


def test_a_capture_cuts_no_packet_short(tmp_path):
    with flooded("spinning", "--burst", 64) as forwarder, Client(forwarder) as client:
        forwarder.ctl("capture", tmp_path / "capture", "--count", 1)
        before = client.received()
        client.wait_for(lambda s: s["counters"]["received"] > before, "another burst")
        assert client.call("global.get", name="cut_short")["globals"]["cut_short"] == 0
