# SPDX-License-Identifier: BSD-3-Clause
# Debian's pytest belongs to the system's interpreter, which need not be the first in PATH.
pytest = find_program('pytest-3', 'pytest', required: false)
if pytest.found()
    test('e2e', pytest,
        args: [meson.current_source_dir()],
        env: {'XDPBURST_BUILD': meson.project_build_root(), 'PYTHONDONTWRITEBYTECODE': '1'},
        suite: 'e2e',
        is_parallel: false,
        verbose: true,
        timeout: 900,
    )
else
    warning('pytest is missing, so the end-to-end tests will not run')
endif
