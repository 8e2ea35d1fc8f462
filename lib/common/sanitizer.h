/* SPDX-License-Identifier: BSD-3-Clause */
/* Which sanitizer the build has: GCC and clang say so in different ways. */
#ifndef XDPB_COMMON_SANITIZER_H
#define XDPB_COMMON_SANITIZER_H

#ifdef __has_feature
#define XDPB_HAS_FEATURE(name) __has_feature(name)
#else
#define XDPB_HAS_FEATURE(name) 0
#endif

#if defined(__SANITIZE_THREAD__) || XDPB_HAS_FEATURE(thread_sanitizer)
#define XDPB_THREAD_SANITIZER
#endif

#if defined(__SANITIZE_ADDRESS__) || XDPB_HAS_FEATURE(address_sanitizer)
#define XDPB_ADDRESS_SANITIZER
#include <sanitizer/asan_interface.h>
#define XDPB_POISON(start, size) __asan_poison_memory_region(start, size)
#define XDPB_UNPOISON(start, size) __asan_unpoison_memory_region(start, size)
#else
#define XDPB_POISON(start, size) ((void)0)
#define XDPB_UNPOISON(start, size) ((void)0)
#endif

#endif
