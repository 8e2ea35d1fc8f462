# SPDX-License-Identifier: BSD-3-Clause
test('control',
    executable('test_control', 'test_control.c',
        c_args: '-DCOUNTER_OBJECT="@0@"'.format(bpf_progs['counter'].full_path()),
        dependencies: unit_dep,
    ),
    depends: bpf_progs['counter'],
    suite: 'unit',
)
