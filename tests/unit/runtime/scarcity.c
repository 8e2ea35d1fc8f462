/* SPDX-License-Identifier: BSD-3-Clause */
#include "scarcity.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

#include <rte_errno.h>

#include "common/arena.h"
#include "common/error.h"

enum {
	MAX_HELD = 1 << 16
};

static const void *held[MAX_HELD];
static size_t held_count;
static size_t mapped_bytes;
static size_t countdown;
static bool struck;

void
scarcity_arm(size_t number)
{
	countdown = number;
	struck = false;
}

bool
scarcity_struck(void)
{
	bool result = struck;

	struck = false;
	return result;
}

size_t
scarcity_held(void)
{
	return held_count + mapped_bytes;
}

static bool
must_fail(void)
{
	if (countdown == 0 || --countdown > 0)
		return false;
	struck = true;
	errno = ENOMEM;
	rte_errno = ENOMEM;
	return true;
}

static void *
hold(void *block)
{
	if (held_count == MAX_HELD)
		abort();
	if (block != NULL)
		held[held_count++] = block;
	return block;
}

/* Ignores what libc allocated by itself. */
static void
let_go(const void *block)
{
	for (size_t i = held_count; i-- > 0;) {
		if (held[i] == block) {
			held[i] = held[--held_count];
			return;
		}
	}
}

#define WRAP(result, name, ...)                                   \
	result real_##name(__VA_ARGS__) __asm__("__real_" #name); \
	result wrap_##name(__VA_ARGS__) __asm__("__wrap_" #name); \
	result wrap_##name(__VA_ARGS__)

#define ALLOCATOR(name, arguments, ...)                                  \
	WRAP(void *, name, __VA_ARGS__)                                  \
	{                                                                \
		return must_fail() ? NULL : hold(real_##name arguments); \
	}

#define RELEASER(name)                \
	WRAP(void, name, void *block) \
	{                             \
		let_go(block);        \
		real_##name(block);   \
	}

ALLOCATOR(malloc, (size), size_t size)
ALLOCATOR(calloc, (count, size), size_t count, size_t size)
ALLOCATOR(aligned_alloc, (alignment, size), size_t alignment, size_t size)
ALLOCATOR(strdup, (text), const char *text)
ALLOCATOR(btf__new, (bytes, size), const void *bytes, uint32_t size)
ALLOCATOR(rte_bpf_load, (parameters), const void *parameters)
RELEASER(free)
RELEASER(btf__free)
RELEASER(rte_bpf_destroy)

WRAP(void *, realloc, void *block, size_t size)
{
	if (must_fail())
		return NULL;
	let_go(block);
	return hold(real_realloc(block, size));
}

WRAP(void *, reallocarray, void *block, size_t count, size_t size)
{
	return wrap_realloc(block, count * size);
}

/* Any allocation in an arena can be the one that needs a new chunk. */
WRAP(void *, xdpb_arena_alloc, struct xdpb_arena *arena, size_t count, size_t size)
{
	if (!must_fail())
		return real_xdpb_arena_alloc(arena, count, size);
	xdpb_fail_memory();
	return NULL;
}

WRAP(FILE *, open_memstream, char **text, size_t *size)
{
	return must_fail() ? NULL : real_open_memstream(text, size);
}

static size_t
whole_pages(size_t size)
{
	return roundup(size, (size_t)getpagesize());
}

WRAP(void *, mmap64, void *address, size_t size, int protection, int flags, int fd, off_t offset)
{
	void *mapping = must_fail() ? MAP_FAILED
	                            : real_mmap64(address, size, protection, flags, fd, offset);

	if (mapping != MAP_FAILED)
		mapped_bytes += whole_pages(size);
	return mapping;
}

WRAP(int, munmap, void *address, size_t size)
{
	mapped_bytes -= whole_pages(size);
	return real_munmap(address, size);
}

WRAP(int, mprotect, void *address, size_t size, int protection)
{
	return must_fail() ? -1 : real_mprotect(address, size, protection);
}
