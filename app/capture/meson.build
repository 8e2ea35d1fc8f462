# SPDX-License-Identifier: BSD-3-Clause
app_sources += files(
    'capture.c',
    'capture_link.c',
    'capture_pcap.c',
    'capture_pcapng.c',
    'capture_stream.c',
)
