/* SPDX-License-Identifier: BSD-3-Clause */
#ifndef PROGS_MAP_H
#define PROGS_MAP_H

#define MAP(name, kind, count, key_type, value_type, flags) \
	struct {                                            \
		__uint(type, BPF_MAP_TYPE_##kind);          \
		__uint(max_entries, count);                 \
		__uint(map_flags, flags);                   \
		__type(key, key_type);                      \
		__type(value, value_type);                  \
	} name SEC(".maps")

#endif
