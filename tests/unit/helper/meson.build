# SPDX-License-Identifier: BSD-3-Clause
helper_fixture = static_library('helper_fixture', 'fixture.c', dependencies: unit_dep)

foreach name : ['table', 'packet', 'device', 'maps', 'output', 'dynptr', 'text', 'probe', 'cookie']
    test('helper_' + name,
        executable('test_' + name, 'test_' + name + '.c',
            link_with: helper_fixture,
            dependencies: unit_dep,
        ),
        suite: 'unit',
    )
endforeach
