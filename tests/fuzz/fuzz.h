/* SPDX-License-Identifier: BSD-3-Clause */
/* What a fuzz target offers, to libFuzzer or to replay.c. */
#ifndef XDPB_TEST_FUZZ_H
#define XDPB_TEST_FUZZ_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <xdpburst.h>

/* Returns whether the input was accepted, which every seed must be. */
bool fuzz_one(const uint8_t *data, size_t size);

/* libFuzzer's names. A target may define the last, and only libFuzzer defines the second. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t max_size) __attribute__((weak));
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned int seed);

_Noreturn void fuzz_stop(const char *condition, const char *file, int line);

#define CHECK(condition) ((condition) ? (void)0 : fuzz_stop(#condition, __FILE__, __LINE__))

/* The library's last error is one line of text that is safe to show. */
void check_last_error(void);

void check_json(const char *text, size_t length);

/* Small, and without threads. */
extern const struct xdpb_object_opts fuzz_object_opts;

/* The path of an object with a map of every type. Its program for ports is "filter". */
extern const char every_map_path[];

struct xdpb_object *open_every_map(void);

#endif
