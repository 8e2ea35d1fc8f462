# SPDX-License-Identifier: BSD-3-Clause
lib_sources += files(
    'btf_check.c',
    'btf_ext.c',
    'core.c',
    'core_field.c',
    'core_types.c',
    'data.c',
    'elf_file.c',
    'image.c',
    'kconfig.c',
    'layout.c',
    'link.c',
    'maps.c',
    'names.c',
    'programs.c',
    'references.c',
    'routines.c',
    'signatures.c',
    'slots.c',
    'types.c',
)

core_target = custom_target('core_target.o',
    input: 'target/types.bpf.c',
    output: 'core_target.o',
    depfile: 'core_target.o.d',
    command: [clang, bpf_cflags, '-MD', '-MF', '@DEPFILE@', '-c', '@INPUT@', '-o', '@OUTPUT@'],
)
lib_sources += custom_target('core_target.h',
    input: core_target,
    output: 'core_target.h',
    command: [embed, '@INPUT@', '@OUTPUT@', '.BTF'],
)
