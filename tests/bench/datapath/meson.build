# SPDX-License-Identifier: BSD-3-Clause
stopwatch = static_library('stopwatch', 'stopwatch.c', dependencies: xdpburst_dep)

foreach name : ['gro', 'recycle']
    benchmark(name,
        executable('bench_' + name, 'bench_@0@.c'.format(name),
            link_with: stopwatch,
            dependencies: [traffic_dep, xdpburst_private_dep],
        ),
        args: steer_object,
        verbose: true,
    )
endforeach
