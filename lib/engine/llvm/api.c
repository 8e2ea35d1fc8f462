/* SPDX-License-Identifier: BSD-3-Clause */
#include "engine/llvm/api.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>

#include "common/error.h"

static struct xdpb_llvm_api api;
static char failure[256];

static void
open_library(void)
{
#define ROW(name) {"LLVM" #name, (void **)&api.name},
	static const struct {
		const char *name;
		void **place;
	} functions[] = {XDPB_LLVM_FUNCTIONS(ROW)};
	void *library = dlopen(XDPB_LLVM_LIBRARY, RTLD_LAZY | RTLD_LOCAL);
	bool complete = library != NULL;

	for (size_t i = 0; complete && i < sizeof(functions) / sizeof(functions[0]); i++) {
		*functions[i].place = dlsym(library, functions[i].name);
		complete = *functions[i].place != NULL;
	}
	if (!complete) {
		snprintf(failure, sizeof(failure), "%s", dlerror());
		return;
	}
	api.InitializeX86TargetInfo();
	api.InitializeX86Target();
	api.InitializeX86TargetMC();
	api.InitializeX86AsmPrinter();
	api.InitializeX86AsmParser();
}

const struct xdpb_llvm_api *
xdpb_llvm_api(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, open_library);
	if (failure[0] == '\0')
		return &api;
	xdpb_fail(ENOTSUP, "the llvm engine needs LLVM 19: %s", failure);
	return NULL;
}
