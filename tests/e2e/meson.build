# SPDX-License-Identifier: BSD-3-Clause
example_objects = []
foreach name, object : bpf_progs
    example_objects += object
endforeach

# All that most of these tests need.
alias_target('command', xdpburst, example_objects)

library_examples = []
foreach name : ['forward', 'host', 'nic', 'rx_callback', 'tap', 'verdicts']
    library_examples += executable('example_' + name,
        meson.project_source_root() / 'doc' / 'examples' / name + '.c',
        dependencies: xdpburst_dep,
    )
endforeach

fake_device = shared_module('fake_device', 'fake_device.c',
    dependencies: dpdk.partial_dependency(compile_args: true, includes: true),
    name_prefix: '',
    override_options: ['b_sanitize=none'],
)

# Debian's pytest belongs to the system's interpreter, which need not be the first in PATH.
test('e2e', find_program('/usr/bin/python3', 'python3'),
    args: ['-B', '-m', 'pytest', meson.current_source_dir()],
    env: {'XDPBURST_BUILD': meson.project_build_root()},
    depends: [example_objects, fake_device, library_examples, libxdpburst, manual_targets, release_clients, xdpburst],
    suite: 'e2e',
    is_parallel: false,
    verbose: true,
    timeout: 900,
)
