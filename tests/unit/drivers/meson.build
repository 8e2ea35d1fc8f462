# SPDX-License-Identifier: BSD-3-Clause
foreach name : ['profile', 'segmenter']
    test(name,
        executable('test_' + name, 'test_' + name + '.c', dependencies: [unit_dep, drivers_dep]),
        suite: 'unit',
    )
endforeach
