# SPDX-License-Identifier: BSD-3-Clause
# Built here, since a compiler is slow in the guest.
guest_objects = []
foreach name : ['echo', 'frame_edges', 'unsafe']
    guest_objects += custom_target('guest_' + name + '.o',
        input: 'progs' / name + '.c',
        output: name + '.o',
        depfile: name + '.o.d',
        command: [clang, bpf_cflags, '-I' + meson.project_source_root() / 'bpf_progs',
            '-MD', '-MF', '@DEPFILE@', '-c', '@INPUT@', '-o', '@OUTPUT@'],
        build_by_default: true,
    )
endforeach

test('guest', find_program('../../devtools/guest'),
    args: ['--suite'],
    env: {'XDPBURST_BUILD': meson.project_build_root()},
    depends: [example_objects, guest_objects, xdpburst],
    suite: 'guest',
    is_parallel: false,
    verbose: true,
    timeout: 0,
)

# It installs QEMU and takes minutes, so it runs only with --suite guest.
add_test_setup('without_guest', exclude_suites: 'guest', is_default: true)
