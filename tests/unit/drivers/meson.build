# SPDX-License-Identifier: BSD-3-Clause
foreach name : ['profile', 'segmenter']
    test(name,
        executable('test_' + name, 'test_' + name + '.c',
            include_directories: '../../../drivers',
            dependencies: unit_dep,
        ),
        suite: 'unit',
    )
endforeach

test('devices',
    executable('test_devices', 'test_devices.c', '../datapath/eal.c', dependencies: unit_dep),
    suite: 'unit',
)
