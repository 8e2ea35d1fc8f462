# SPDX-License-Identifier: BSD-3-Clause
project('xdpburst', 'c',
    version: '0.1.0',
    license: 'BSD-3-Clause',
    meson_version: '>= 1.0',
    default_options: ['c_std=gnu11', 'buildtype=debugoptimized', 'warning_level=2'],
)

cc = meson.get_compiler('c')
add_project_arguments(
    '-D_GNU_SOURCE',
    '-DXDPB_VERSION="@0@"'.format(meson.project_version()),
    # Packets and map values are read through whatever type fits.
    '-fno-strict-aliasing',
    cc.get_supported_arguments(
        '-Wformat=2',
        '-Wmissing-prototypes',
        '-Wshadow',
        '-Wstrict-prototypes',
        '-Wundef',
        '-Wvla',
    ),
    language: 'c',
)
if get_option('b_sanitize') == 'thread'
    # GCC warns that ThreadSanitizer ignores fences, which can add reports but hides none.
    add_project_arguments(cc.get_supported_arguments('-Wno-tsan'), language: 'c')
endif

dpdk = dependency('libdpdk', version: '>= 22.11', include_type: 'system')
libbpf = dependency('libbpf', version: '>= 1.1')
libelf = dependency('libelf')
jansson = dependency('jansson')
threads = dependency('threads')

# Compiles C to BPF: the example programs, the tests' programs and the CO-RE target types.
clang = find_program('clang-19', 'clang')
bpf_cflags = ['-target', 'bpf', '-O2', '-g', '-Wall', '-Werror']
multiarch = run_command(clang, '-print-multiarch', check: false).stdout().strip()
if multiarch == ''
    multiarch = run_command(cc.cmd_array(), '-print-multiarch', check: false).stdout().strip()
endif
bpf_cflags += ['-idirafter', '/usr/include' / multiarch]
bpf_cflags += ['-idirafter', libbpf.get_variable(pkgconfig: 'includedir')]

subdir('lib')
if meson.is_subproject()
    subdir_done()
endif

doc_dir = get_option('datadir') / 'doc' / 'xdpburst'
program_dir = get_option('datadir') / 'xdpburst'
install_subdir('doc', install_dir: doc_dir, strip_directory: true, exclude_files: 'meson.build')
install_data('LICENSE', install_dir: doc_dir)

subdir('drivers')
subdir('bpf_progs')
subdir('app')
if get_option('tests')
    subdir('devtools')
    subdir('tests')
endif
