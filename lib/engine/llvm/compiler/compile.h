/* SPDX-License-Identifier: BSD-3-Clause */
/* From a module's text to an object file for this CPU. */
#ifndef XDPB_ENGINE_LLVM_COMPILER_COMPILE_H
#define XDPB_ENGINE_LLVM_COMPILER_COMPILE_H

/* Writes XDPB_JOB_OBJECT and, if `flags` ask, XDPB_JOB_LISTING. A failure ends the process. */
void xdpb_compile_module(const char *text, unsigned int flags);

#endif
