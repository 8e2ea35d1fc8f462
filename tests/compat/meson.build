# SPDX-License-Identifier: BSD-3-Clause
# For each release, a client of the shared library. abi.c only has to compile.
release_clients = []
foreach release : ['0.1']
    release_clients += executable('client-' + release, release / 'abi.c', release / 'client.c',
        include_directories: public_include,
        link_with: libxdpburst.get_shared_lib(),
        dependencies: dpdk,
    )
endforeach
