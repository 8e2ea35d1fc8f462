# SPDX-License-Identifier: BSD-3-Clause
subdir('unit')
subdir('e2e')
subdir('bench')
subdir('release')
