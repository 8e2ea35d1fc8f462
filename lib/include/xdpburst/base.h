/* SPDX-License-Identifier: BSD-3-Clause */
/**
 * @file
 * Conventions shared by the whole interface.
 *
 * Errors: a function that returns int fails with a negative errno value. One that returns a
 * pointer gives NULL and sets errno and rte_errno. Either way xdpb_last_error() has the cause.
 *
 * Structures that begin with `size` can grow. Zero them and set `size` to their sizeof. NULL
 * options and zero members mean the defaults; members unknown to the library must be zero.
 */
#ifndef XDPBURST_BASE_H
#define XDPBURST_BASE_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
#define XDPB_API extern "C" __attribute__((visibility("default")))
#else
#define XDPB_API extern __attribute__((visibility("default")))
#endif

/** The most packets that one call runs. */
#define XDPB_MAX_BURST 64

struct xdpb_context;
struct xdpb_map;
struct xdpb_object;
struct xdpb_program;

/** The library's version, such as "0.1.0". */
XDPB_API const char *xdpb_version(void);

/**
 * Why the calling thread's last failed call failed: one line of UTF-8 without control
 * characters, valid until the thread's next call into the library.
 */
XDPB_API const char *xdpb_last_error(void);

/**
 * Copies `length` bytes of text from an object or a packet so that they are safe to show: control
 * characters and invalid UTF-8 become `\xNN`. The copy is cut to fit and always ends in a NUL.
 *
 * @return `out`.
 */
XDPB_API char *xdpb_text_escape(char *out, size_t out_size, const char *text, size_t length);

#endif
