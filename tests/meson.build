# SPDX-License-Identifier: BSD-3-Clause
subdir('unit')
subdir('compat')
subdir('e2e')
subdir('guest')
subdir('fuzz')
subdir('bench')
subdir('release')
