# SPDX-License-Identifier: BSD-3-Clause
# A fuzzer has nothing to learn from the coverage of the tests' own code.
# The check of function types would read before the start of generated code.
unguided = get_option('fuzz') ? ['-fno-sanitize=fuzzer-no-link,function'] : []

engine_fixture_dep = declare_dependency(
    include_directories: include_directories('.'),
    link_with: static_library('engine_fixture', 'on_engine.c', 'program.c', 'world.c',
        c_args: unguided,
        dependencies: unit_dep,
    ),
    dependencies: unit_dep,
)

random_programs_dep = declare_dependency(
    link_with: static_library('random_programs',
        'claims.c',
        'generator.c',
        'on_kernel.c',
        'reference.c',
        'reference_helpers.c',
        'reference_lending.c',
        'trial.c',
        'write_calls.c',
        'write_data.c',
        'write_flow.c',
        'write_headers.c',
        'write_lending.c',
        'write_tables.c',
        'write_walks.c',
        'writer.c',
        c_args: unguided,
        dependencies: [engine_fixture_dep, kernel_map_dep],
    ),
    dependencies: [engine_fixture_dep, kernel_map_dep],
)

test_random = executable('test_random', 'shrink.c', 'test_random.c',
    dependencies: random_programs_dep,
)
foreach property : ['safe', 'kernel', 'mutated']
    test('random_' + property, test_random, args: property, suite: 'unit', timeout: 300)
endforeach

test('look_choice', executable('test_look_choice', 'test_look_choice.c', dependencies: unit_dep), suite: 'unit')

frame_loop_objects = []
frame_loop_paths = []
foreach isa : ['v1', 'v3']
    object = custom_target('frame_loops_@0@.bpf.o'.format(isa),
        input: 'frame_loops.bpf.c',
        output: 'frame_loops_@0@.bpf.o'.format(isa),
        depend_files: 'frame_loops.h',
        command: [clang, bpf_cflags, '-mcpu=' + isa, '-fno-builtin', '-c', '@INPUT@', '-o', '@OUTPUT@'],
    )
    frame_loop_objects += object
    frame_loop_paths += '-D@0@_OBJECT="@1@"'.format(isa.to_upper(), object.full_path())
endforeach
test('frame_loops',
    executable('test_frame_loops', 'test_frame_loops.c', c_args: [unguided, frame_loop_paths], dependencies: unit_dep),
    depends: frame_loop_objects,
    suite: 'unit',
    timeout: 300,
)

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

    test('llvm_passes',
        executable('test_passes', 'test_passes.c', c_args: unguided, dependencies: unit_dep),
        suite: 'unit',
    )

    tests_by_programs = {
        'shadow': ['shadow'],
        'slice_checks': ['slice_checks'],
        'sums': ['sums'],
        'tuned_lookups': ['tuned_lookups', 'tuned_look_ahead'],
        'tuning': ['tuning', 'tuning_turns', 'usual_keys'],
    }
    foreach programs, names : tests_by_programs
        object = custom_target(programs + '.bpf.o',
            input: programs + '.bpf.c',
            output: programs + '.bpf.o',
            depend_files: ['shadow.h', 'sides.bpf.h', 'tuning.h'],
            command: [clang, bpf_cflags, '-c', '@INPUT@', '-o', '@OUTPUT@'],
        )
        sides = static_library(programs + '_sides', 'sides.c',
            c_args: [unguided, '-DSIDES_OBJECT="@0@"'.format(object.full_path())],
            dependencies: unit_dep,
        )
        foreach name : names
            test(name,
                executable('test_' + name, 'test_' + name + '.c', link_with: sides, dependencies: unit_dep),
                depends: object,
                suite: 'unit',
                timeout: 300,
            )
        endforeach
    endforeach
endif

if host_machine.cpu_family() == 'x86_64'
    test('jit_layout', executable('test_jit_layout', 'test_jit_layout.c', dependencies: unit_dep),
        suite: 'unit',
    )

    ahead = custom_target('ahead.bpf.o',
        input: 'ahead.bpf.c',
        output: 'ahead.bpf.o',
        command: [clang, bpf_cflags, '-c', '@INPUT@', '-o', '@OUTPUT@'],
    )
    test('look_ahead',
        executable('test_look_ahead', 'test_look_ahead.c',
            c_args: [unguided, '-DAHEAD_OBJECT="@0@"'.format(ahead.full_path())],
            dependencies: unit_dep,
        ),
        depends: ahead,
        suite: 'unit',
    )
endif
