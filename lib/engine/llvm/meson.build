# SPDX-License-Identifier: BSD-3-Clause
lib_sources += files('image.c', 'llvm.c', 'process.c', 'text.c', 'text_call.c',
    'text_checks.c', 'text_packet.c', 'text_sums.c',
    'text_term.c')

# What each program is linked with, and LLVM inlines into it: the burst loop and the hot helpers.
bitcode_flags = [
    '-c', '-emit-llvm', '-std=gnu11', '-O2', '-fno-vectorize', '-fno-slp-vectorize', '-fPIC',
    '-maes', '-msse4.2', '-fno-strict-aliasing', '-fno-asynchronous-unwind-tables', '-Wall', '-Wextra',
    '-D_GNU_SOURCE', '-DXDPB_BITCODE',
    '-I' + meson.project_source_root() / 'lib',
    '-I' + meson.project_source_root() / 'lib/include',
    '-I' + meson.project_source_root() / 'lib/internal',
]
bitcode_flags += run_command(find_program('pkg-config'), '--cflags', 'libdpdk', check: true).stdout().split()
bitcode_sources = files('frame.c', 'frame_ahead.c', 'frame_maps.c', 'frame_packet.c')
foreach source : helper_sources
    if import('fs').read(source).contains('INLINED(')
        bitcode_sources += source
    endif
endforeach
bitcode_parts = []
foreach source : bitcode_sources
    bitcode_parts += custom_target(
        input: source,
        output: '@BASENAME@.bc',
        depfile: '@BASENAME@.bc.d',
        command: [llvm_clang, bitcode_flags, '-MD', '-MF', '@DEPFILE@', '@INPUT@', '-o', '@OUTPUT@'],
    )
endforeach
bitcode = custom_target(
    input: bitcode_parts,
    output: 'bitcode.bc',
    command: [llvm_link, '@INPUT@', '-o', '@OUTPUT@'],
)
bitcode_header = custom_target(
    input: bitcode,
    output: 'bitcode.h',
    command: [embed, '@INPUT@', '@OUTPUT@'],
)

# The process that LLVM runs in. A sanitizer's shadow memory would exceed its limit.
no_sanitizer = ['-fno-sanitize=all'] + (get_option('fuzz') ? ['-fno-sanitize=fuzzer-no-link'] : [])
compiler_process = executable('xdpb-llvm',
    'compiler/access.c', 'compiler/combine.c', 'compiler/compile.c', 'compiler/loops.c',
    'compiler/main.c', 'compiler/merges.c',
    'compiler/passes.c', 'compiler/selects.c', 'compiler/shield.c', 'compiler/size.c', bitcode_header,
    include_directories: private_include,
    dependencies: llvm,
    c_args: no_sanitizer,
    # Binding all of LLVM's symbols at once would slow each start.
    link_args: [no_sanitizer, '-s', '-Wl,-z,lazy'],
    override_options: ['b_sanitize=none', 'b_coverage=false'],
)
lib_sources += custom_target(
    input: compiler_process,
    output: 'executable.h',
    command: [embed, '@INPUT@', '@OUTPUT@'],
)
