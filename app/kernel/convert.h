/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Rewrites what libbpf 1.x refuses in an object into the form that it takes. libbpf still links
 * and relocates the programs. None of our loader's code or findings is used here, so that a mistake
 * of the loader shows as a difference.
 */
#ifndef XDPBURST_APP_KERNEL_CONVERT_H
#define XDPBURST_APP_KERNEL_CONVERT_H

#include "elf_copy.h"

/*
 * Returns the new file, for the caller to free(). It is NULL if the object needs no change or
 * cannot be changed: libbpf then judges the original.
 */
void *convert_object(const void *bytes, size_t size, size_t *new_size);

/* Declares legacy and static maps as global ones in .maps. Returns whether there are any. */
bool convert_maps(struct elf_copy *copy);

/* Moves the code of .text.NAME sections into .text. Returns whether there is any. */
bool convert_text(struct elf_copy *copy);

#endif
