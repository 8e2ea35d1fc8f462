# SPDX-License-Identifier: BSD-3-Clause
# Only on request, since it builds everything three times: ninja -C build check-release
run_target('check-release',
    command: [
        find_program('/usr/bin/python3', 'python3'), '-B', '-m', 'pytest',
        '-c', files('../e2e/pytest.ini'), meson.current_source_dir(),
    ],
)
