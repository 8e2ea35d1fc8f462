/* SPDX-License-Identifier: BSD-3-Clause */
/* Stands in for LLVM's library, and fails at the first call in the way that a macro picks. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

void fail(void) __asm__("LLVMContextCreate");

void
fail(void)
{
#if defined(CRASHES)
	raise(SIGSEGV);
#elif defined(GIVES_UP)
	fputs("LLVM ERROR: cannot select\nand so on\n", stderr);
	abort();
#elif defined(GROWS)
	/* The memory is never touched, so this is harmless even without a limit. */
	for (int i = 0; i < 8; i++) {
		if (malloc(1U << 30) == NULL) {
			fputs("LLVM ERROR: out of memory\n", stderr);
			abort();
		}
	}
#elif defined(HANGS)
	pause();
#endif
	_exit(EXIT_SUCCESS);
}
