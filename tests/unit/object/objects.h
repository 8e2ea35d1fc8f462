/* SPDX-License-Identifier: BSD-3-Clause */
/* The compiled test programs, and ways to look into an image. A failed search ends the test. */
#ifndef XDPB_TEST_OBJECTS_H
#define XDPB_TEST_OBJECTS_H

#include <string.h>

#include <xdpburst/base.h>

#include "harness.h"
#include "object/image.h"

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))

/* Of the compiler and instruction set that $OBJECT_VARIANT names. Valid until the next call. */
const char *object_path(const char *name);

/* The caller frees the bytes. */
uint8_t *object_bytes(const char *name, size_t *length);

/* NULL, with the error set, if the file is refused. */
struct xdpb_image *object_open_path(const char *path);

struct xdpb_image *object_open(const char *name);
const struct xdpb_image_map *object_map(const struct xdpb_image *image, const char *name);
const struct xdpb_image_global *object_global(const struct xdpb_image *image, const char *name);
uint32_t object_program(const struct xdpb_image *image, const char *name);
struct xdpb_code *object_link(const struct xdpb_image *image, const char *name);

/* The initial value of a global of up to 8 bytes. */
uint64_t object_value(const struct xdpb_image *image, const char *name);

const struct xdpb_function *code_function(const struct xdpb_code *code, const char *name);

/* The call or wide load with this src_reg that follows `skip` others. */
const struct bpf_insn *code_reference(const struct xdpb_code *code, uint8_t opcode, uint8_t kind,
                                      uint32_t skip);

enum {
	CALL = BPF_JMP | BPF_CALL,
	WIDE = BPF_LD | BPF_IMM | BPF_DW,
};

#endif
