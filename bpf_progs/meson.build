# SPDX-License-Identifier: BSD-3-Clause

bpf_progs = {}
foreach name : [
    'balancer',
    'blocklist',
    'counter',
    'drop',
    'firewall',
    'forwarder',
    'gateway',
    'macswap',
    'pass',
    'ratelimit',
    'router',
    'spreader',
    'syngate',
]
    bpf_progs += {name: custom_target(name + '.o',
        input: name + '.c',
        output: name + '.o',
        depfile: name + '.o.d',
        command: [clang, bpf_cflags, '-MD', '-MF', '@DEPFILE@', '-c', '@INPUT@', '-o', '@OUTPUT@'],
        install: true,
        install_dir: program_dir,
    )}
    if import('fs').exists(name + '.json')
        install_data(name + '.json', install_dir: program_dir)
    endif
endforeach
