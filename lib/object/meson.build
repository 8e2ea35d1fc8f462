# SPDX-License-Identifier: BSD-3-Clause
lib_sources += files(
    'btf_check.c',
    'btf_ext.c',
    'data.c',
    'elf_file.c',
    'image.c',
    'kconfig.c',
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
