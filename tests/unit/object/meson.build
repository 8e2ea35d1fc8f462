# SPDX-License-Identifier: BSD-3-Clause
object_variants = {'v3': [clang, '-mcpu=v3']}
if run_command(clang, '-target', 'bpf', '-mcpu=v4', '-E', '-x', 'c', '/dev/null',
        check: false).returncode() == 0
    object_variants += {'v4': [clang, '-mcpu=v4']}
endif
old_clang = find_program('clang-14', required: false)
object_variants += {'v1': [old_clang.found() ? old_clang : clang, '-mcpu=v1']}

# NAME-plain is NAME.c without BTF.
test_objects = {}
foreach variant, compiler : object_variants
    foreach name : [
        'calls',
        'calls-plain',
        'core',
        'externs',
        'legacy-plain',
        'maps',
        'maps-plain',
        'provider',
        'sections',
        'sections-plain',
    ]
        object = name + '.' + variant
        test_objects += {object: custom_target(object + '.o',
            input: 'progs' / name.split('-')[0] + '.c',
            output: object + '.o',
            depfile: object + '.o.d',
            command: [compiler, bpf_cflags, name.endswith('-plain') ? ['-g0'] : [],
                '-MD', '-MF', '@DEPFILE@', '-c', '@INPUT@', '-o', '@OUTPUT@'],
        )}
    endforeach
endforeach
all_test_objects = []
foreach name, object : test_objects
    all_test_objects += object
endforeach

object_support = static_library('object_support', 'objects.c',
    c_args: '-DOBJECT_DIRECTORY="@0@"'.format(meson.current_build_dir()),
    dependencies: unit_dep,
)
object_tests = {}
foreach name : ['core', 'damage', 'image', 'libbpf']
    object_tests += {name: executable('test_' + name, 'test_' + name + '.c',
        link_with: object_support,
        dependencies: unit_dep,
    )}
endforeach

test('object damage', object_tests['damage'], depends: all_test_objects, suite: 'unit')
foreach variant, compiler : object_variants
    foreach name : ['core', 'image']
        test('object @0@ @1@'.format(name, variant), object_tests[name],
            env: {'OBJECT_VARIANT': variant},
            depends: all_test_objects,
            suite: 'unit',
        )
    endforeach
    test('object libbpf ' + variant, object_tests['libbpf'],
        args: [test_objects['calls.' + variant], test_objects['calls-plain.' + variant]],
        suite: 'unit',
    )
    test('object kernel ' + variant, object_tests['libbpf'],
        args: ['--kernel', test_objects['core.' + variant]],
        suite: 'unit',
    )
endforeach

bpftool = find_program('bpftool', '/usr/sbin/bpftool', required: false)
if bpftool.found()
    test('object bpftool', object_tests['libbpf'],
        args: custom_target('combined.o',
            input: [test_objects['calls.v3'], test_objects['provider.v3']],
            output: 'combined.o',
            command: [bpftool, 'gen', 'object', '@OUTPUT@', '@INPUT@'],
        ),
        suite: 'unit',
    )
endif
