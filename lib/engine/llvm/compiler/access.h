/* SPDX-License-Identifier: BSD-3-Clause */
/* What the passes over loads and stores know of one. */
#ifndef XDPB_ENGINE_LLVM_COMPILER_ACCESS_H
#define XDPB_ENGINE_LLVM_COMPILER_ACCESS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <llvm-c/Core.h>
#include <llvm-c/Target.h>

struct xdpb_llvm_access {
	LLVMValueRef instruction;
	LLVMValueRef base; /* a pointer, or the number that was made one */
	int64_t offset;
	int64_t size;
	bool may_be_stale; /* of a store, by the time of some load */
};

struct xdpb_llvm_pass {
	LLVMContextRef context;
	LLVMBuilderRef builder;
	LLVMTargetDataRef layout;
	unsigned int tbaa;
};

struct xdpb_llvm_access xdpb_llvm_access_of(const struct xdpb_llvm_pass *pass,
                                            LLVMValueRef instruction);

/* The first letter of the name that text.c gives to its space, or 0. */
char xdpb_llvm_access_space(const struct xdpb_llvm_pass *pass, LLVMValueRef instruction);

bool xdpb_llvm_access_is_apart(const struct xdpb_llvm_pass *pass, const struct xdpb_llvm_access *a,
                               const struct xdpb_llvm_access *b);

bool xdpb_llvm_access_is_plain(LLVMValueRef access);

/* Of what is neither a load nor a store. Intrinsics without a pointer only compute. */
bool xdpb_llvm_may_touch_memory(LLVMValueRef instruction);

LLVMTypeRef xdpb_llvm_bytes_type(const struct xdpb_llvm_pass *pass, int64_t size);

/* `size` bytes of a value, from its byte `first` on. */
LLVMValueRef xdpb_llvm_cut(const struct xdpb_llvm_pass *pass, LLVMValueRef value, int64_t first,
                           int64_t size);

/* Like `load`, but of other bytes. */
LLVMValueRef xdpb_llvm_access_load_near(const struct xdpb_llvm_pass *pass, LLVMValueRef load,
                                        int64_t distance, int64_t size);

void xdpb_llvm_access_replace(LLVMValueRef load, LLVMValueRef value);

LLVMTypeRef xdpb_llvm_scalar_type(LLVMTypeRef type);

#endif
