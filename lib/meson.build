# SPDX-License-Identifier: BSD-3-Clause
public_include = include_directories('include')
private_include = include_directories('.')
lib_deps = [dpdk, libbpf, libelf, jansson, threads]
lib_sources = []

# A directory depends only on those before it.
subdir('common')
subdir('object')
subdir('map')
subdir('helper')
subdir('analysis')
subdir('engine')
subdir('runtime')
subdir('mapfile')
subdir('datapath')

libxdpburst = both_libraries('xdpburst', lib_sources,
    include_directories: [public_include, private_include],
    dependencies: lib_deps,
    gnu_symbol_visibility: 'hidden',
    version: meson.project_version(),
    install: true,
)
install_subdir('include', install_dir: get_option('includedir'), strip_directory: true)

# The public interface: all that drivers/ and app/ can see.
xdpburst_dep = declare_dependency(
    include_directories: public_include,
    link_with: libxdpburst.get_static_lib(),
    dependencies: lib_deps,
)
# The same with the private headers, for unit tests.
xdpburst_private_dep = declare_dependency(
    include_directories: private_include,
    dependencies: xdpburst_dep,
)
