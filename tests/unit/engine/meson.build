# SPDX-License-Identifier: BSD-3-Clause
engine_fixture_dep = declare_dependency(
    include_directories: include_directories('.'),
    link_with: static_library('engine_fixture', 'on_engine.c', 'program.c', 'world.c',
        dependencies: unit_dep,
    ),
    dependencies: unit_dep,
)

test_random = executable('test_random',
    'generator.c',
    'on_kernel.c',
    'reference.c',
    'reference_helpers.c',
    'shrink.c',
    'test_random.c',
    'trial.c',
    'write_calls.c',
    'write_data.c',
    'write_flow.c',
    'writer.c',
    dependencies: [engine_fixture_dep, kernel_map_dep],
)
foreach property : ['safe', 'kernel', 'mutated']
    test('random_' + property, test_random, args: property, suite: 'unit', timeout: 300)
endforeach

if llvm.found()
    hung_llvm = shared_library('LLVM', 'broken_llvm.c',
        soversion: '19.1',
        c_args: ['-DHANGS', no_sanitizer],
        link_args: [no_sanitizer, '-Wl,--version-script=' + meson.current_source_dir() / 'broken_llvm.map'],
        override_options: ['b_sanitize=none', 'b_coverage=false'],
    )
    test('llvm_process', executable('test_process', 'test_process.c', dependencies: unit_dep),
        args: meson.current_build_dir(),
        depends: hung_llvm,
        suite: 'unit',
    )
endif

if host_machine.cpu_family() == 'x86_64'
    test('jit_layout', executable('test_jit_layout', 'test_jit_layout.c', dependencies: unit_dep),
        suite: 'unit',
    )
endif
