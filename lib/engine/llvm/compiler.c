/* SPDX-License-Identifier: BSD-3-Clause */
#include "engine/llvm/compiler.h"

#include <gelf.h>
#include <string.h>

#include "common/error.h"
#include "engine/backend.h"
#include "engine/llvm/api.h"
#include "engine/llvm/shield.h"
#include "engine/llvm/text.h"
#include "map/redirect.h"

#ifdef XDPB_RETPOLINE
#define MITIGATIONS ",+retpoline-indirect-calls,+retpoline-indirect-branches"
#else
#define MITIGATIONS ""
#endif

/* With it, LLVM's search for uses of mask registers takes time quadratic in the program's size. */
#define AVOIDED ",-avx512bw"

static const char burst_function[] = "xdpb_frame_burst";
static const char one_function[] = "xdpb_frame_one";

static const uint8_t bitcode[] = {
#include "bitcode.h"
};

struct job {
	const struct xdpb_llvm_api *llvm;
	const struct xdpb_llvm_source *source;
	LLVMContextRef context;
	LLVMModuleRef module;
	LLVMTargetMachineRef machine;
	LLVMMemoryBufferRef object;
	LLVMOrcLLJITRef jit;
};

static int
fail_with_message(const struct job *job, char *message)
{
	int error = xdpb_fail(EIO, "LLVM failed: %s", message);

	job->llvm->DisposeMessage(message);
	return error;
}

static int
check(const struct job *job, LLVMErrorRef failure)
{
	if (failure == NULL)
		return 0;

	char *message = job->llvm->GetErrorMessage(failure);
	int error = xdpb_fail(EIO, "LLVM failed: %s", message);
	job->llvm->DisposeErrorMessage(message);
	return error;
}

static int
read_bitcode(struct job *job)
{
	const struct xdpb_llvm_api *llvm = job->llvm;
	LLVMMemoryBufferRef buffer = llvm->CreateMemoryBufferWithMemoryRange(
		(const char *)bitcode, sizeof(bitcode), "", false);
	bool failed = llvm->ParseBitcodeInContext2(job->context, buffer, &job->module);

	llvm->DisposeMemoryBuffer(buffer);
	if (failed)
		return xdpb_fail(EIO, "LLVM cannot read the engine's bitcode");
	for (const struct xdpb_inlined_helper *row = xdpb_inlined_helpers; row->helper != NULL;
	     row++) {
		LLVMValueRef function = llvm->GetNamedFunction(job->module, row->function);

		if (function == NULL)
			return xdpb_fail(EIO, "the engine's bitcode lacks %s", row->helper);
		llvm->SetLinkage(function, LLVMExternalLinkage);
	}
	return 0;
}

static int
link_program(struct job *job)
{
	const struct xdpb_llvm_api *llvm = job->llvm;
	const char *text = job->source->text;
	LLVMModuleRef program;
	char *message;

	if (llvm->ParseIRInContext(
		    job->context,
		    llvm->CreateMemoryBufferWithMemoryRange(text, strlen(text), "program", true),
		    &program, &message))
		return fail_with_message(job, message);
	llvm->SetTarget(program, llvm->GetTarget(job->module));
	llvm->SetDataLayout(program, llvm->GetDataLayoutStr(job->module));
	return llvm->LinkModules2(job->module, program)
	               ? xdpb_fail(EIO, "LLVM cannot link the program")
	               : 0;
}

/* Everything is for this CPU, private but for the entries, and inlined unless it says otherwise. */
static void
prepare_functions(const struct job *job)
{
	static const char *const target_attributes[] = {"target-cpu", "target-features",
	                                                "tune-cpu"};
	const struct xdpb_llvm_api *llvm = job->llvm;
	unsigned int never = llvm->GetEnumAttributeKindForName("noinline", strlen("noinline"));
	unsigned int always =
		llvm->GetEnumAttributeKindForName("alwaysinline", strlen("alwaysinline"));

	for (LLVMValueRef function = llvm->GetFirstFunction(job->module); function != NULL;
	     function = llvm->GetNextFunction(function)) {
		if (llvm->IsDeclaration(function))
			continue;
		for (size_t i = 0; i < sizeof(target_attributes) / sizeof(target_attributes[0]);
		     i++)
			llvm->RemoveStringAttributeAtIndex(
				function, LLVMAttributeFunctionIndex, target_attributes[i],
				(unsigned int)strlen(target_attributes[i]));
		if (llvm->GetEnumAttributeAtIndex(function, LLVMAttributeFunctionIndex, never) ==
		    NULL)
			llvm->AddAttributeAtIndex(
				function, LLVMAttributeFunctionIndex,
				llvm->CreateEnumAttribute(job->context, always, 0));
		llvm->SetLinkage(function, LLVMInternalLinkage);
	}
	for (LLVMValueRef global = llvm->GetFirstGlobal(job->module); global != NULL;
	     global = llvm->GetNextGlobal(global))
		if (!llvm->IsDeclaration(global))
			llvm->SetLinkage(global, LLVMInternalLinkage);
	llvm->SetLinkage(llvm->GetNamedFunction(job->module, burst_function), LLVMExternalLinkage);
	if (job->source->needs_run_one)
		llvm->SetLinkage(llvm->GetNamedFunction(job->module, one_function),
		                 LLVMExternalLinkage);
}

static int
create_machine(struct job *job)
{
	const struct xdpb_llvm_api *llvm = job->llvm;
	const char *triple = llvm->GetTarget(job->module);
	LLVMTargetRef target;
	char features[8192];
	char *text;

	if (llvm->GetTargetFromTriple(triple, &target, &text))
		return fail_with_message(job, text);
	text = llvm->GetHostCPUFeatures();
	snprintf(features, sizeof(features), "%s%s", text, AVOIDED MITIGATIONS);
	llvm->DisposeMessage(text);
	text = llvm->GetHostCPUName();
	job->machine = llvm->CreateTargetMachine(target, triple, text, features,
	                                         job->source->is_huge ? LLVMCodeGenLevelNone
	                                                              : LLVMCodeGenLevelDefault,
	                                         LLVMRelocPIC, LLVMCodeModelSmall);
	llvm->DisposeMessage(text);
	return 0;
}

static int
optimise(struct job *job)
{
	LLVMPassBuilderOptionsRef options = job->llvm->CreatePassBuilderOptions();
	const char *passes =
		job->source->is_huge
			? "globaldce,function(sroa),always-inline,function(sroa,early-cse),globaldce"
			: "globaldce,function(sroa),always-inline,default<O2>";

	prepare_functions(job);

	int error = check(job, job->llvm->RunPasses(job->module, passes, job->machine, options));
	job->llvm->DisposePassBuilderOptions(options);
	if (error == 0)
		xdpb_llvm_shield_indexes(job->llvm, job->context, job->module);
	return error;
}

static int
emit(struct job *job, LLVMModuleRef module, LLVMCodeGenFileType type, LLVMMemoryBufferRef *output)
{
	char *message;

	return job->llvm->TargetMachineEmitToMemoryBuffer(job->machine, module, type, &message,
	                                                  output)
	               ? fail_with_message(job, message)
	               : 0;
}

static int
list(struct job *job, FILE *listing)
{
	/* Making code changes the module. */
	LLVMModuleRef copy = job->llvm->CloneModule(job->module);
	LLVMMemoryBufferRef assembly;
	int error = emit(job, copy, LLVMAssemblyFile, &assembly);

	job->llvm->DisposeModule(copy);
	if (error != 0)
		return error;
	fwrite(job->llvm->GetBufferStart(assembly), 1, job->llvm->GetBufferSize(assembly), listing);
	job->llvm->DisposeMemoryBuffer(assembly);
	return 0;
}

/* What the bitcode calls in this library. The JIT finds the C library by itself. */
static int
define_imports(struct job *job)
{
#define IMPORT(function)                                                 \
	{                                                                \
		job->llvm->OrcLLJITMangleAndIntern(job->jit, #function), \
		{                                                        \
			(uintptr_t)(function), flags                     \
		}                                                        \
	}
	const LLVMJITSymbolFlags flags = {
		LLVMJITSymbolGenericFlagsExported | LLVMJITSymbolGenericFlagsCallable, 0};
	LLVMOrcCSymbolMapPair imports[] = {
		IMPORT(xdpb_fast_clock_anchor), IMPORT(xdpb_hash_lookup_slowly),
		IMPORT(xdpb_map_prefetch_pays), IMPORT(xdpb_redirect_resolve),
		IMPORT(xdpb_run_fault),
	};
	LLVMOrcMaterializationUnitRef unit =
		job->llvm->OrcAbsoluteSymbols(imports, sizeof(imports) / sizeof(imports[0]));
	int error = check(job, job->llvm->OrcJITDylibDefine(
				       job->llvm->OrcLLJITGetMainJITDylib(job->jit), unit));

	if (error != 0)
		job->llvm->OrcDisposeMaterializationUnit(unit);
	return error;
}

/* Where the burst function lies in the object's code, and how much of that there is. */
static void
measure(const struct job *job, uint64_t *burst_offset, uint64_t *size)
{
	Elf *elf = elf_version(EV_CURRENT) != EV_NONE
	                   ? elf_memory((char *)job->llvm->GetBufferStart(job->object),
	                                job->llvm->GetBufferSize(job->object))
	                   : NULL;
	GElf_Shdr header;
	GElf_Sym symbol;

	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section)) != NULL;) {
		if (gelf_getshdr(section, &header) == NULL || header.sh_type != SHT_SYMTAB)
			continue;
		for (int i = 0; gelf_getsym(elf_getdata(section, NULL), i, &symbol) != NULL; i++) {
			const char *name = elf_strptr(elf, header.sh_link, symbol.st_name);
			GElf_Shdr text;

			if (name != NULL && strcmp(name, burst_function) == 0 &&
			    gelf_getshdr(elf_getscn(elf, symbol.st_shndx), &text) != NULL) {
				*burst_offset = symbol.st_value;
				*size = text.sh_size;
			}
		}
	}
	elf_end(elf);
}

static int
load(struct job *job, struct xdpb_exec *exec)
{
	const struct xdpb_llvm_api *llvm = job->llvm;
	LLVMOrcExecutorAddress burst = 0;
	LLVMOrcExecutorAddress one = 0;
	uint64_t burst_offset = 0;
	uint64_t size = 0;
	int error = check(job, llvm->OrcCreateLLJIT(&job->jit, NULL));

	if (error == 0)
		error = define_imports(job);
	if (error != 0)
		return error;
	measure(job, &burst_offset, &size);
	error = check(job, llvm->OrcLLJITAddObjectFile(
				   job->jit, llvm->OrcLLJITGetMainJITDylib(job->jit), job->object));
	job->object = NULL;
	if (error == 0)
		error = check(job, llvm->OrcLLJITLookup(job->jit, &burst, burst_function));
	if (error == 0 && job->source->needs_run_one)
		error = check(job, llvm->OrcLLJITLookup(job->jit, &one, one_function));
	if (error != 0)
		return error;
	exec->run_burst = (__typeof__(exec->run_burst))burst;
	exec->run_one = (__typeof__(exec->run_one))one;
	xdpb_name_code((const void *)(burst - burst_offset), size, job->source->name, "llvm");
	return 0;
}

struct xdpb_llvm_code *
xdpb_llvm_compile(const struct xdpb_llvm_source *source, FILE *listing, struct xdpb_exec *exec)
{
	struct job job = {.llvm = xdpb_llvm_api(), .source = source};

	if (job.llvm == NULL)
		return NULL;
	job.context = job.llvm->ContextCreate();

	int error = read_bitcode(&job);
	if (error == 0)
		error = link_program(&job);
	if (error == 0)
		error = create_machine(&job);
	if (error == 0)
		error = optimise(&job);
	if (error == 0 && listing != NULL)
		error = list(&job, listing);
	if (error == 0)
		error = emit(&job, job.module, LLVMObjectFile, &job.object);
	if (error == 0)
		error = load(&job, exec);

	if (job.object != NULL)
		job.llvm->DisposeMemoryBuffer(job.object);
	if (job.machine != NULL)
		job.llvm->DisposeTargetMachine(job.machine);
	job.llvm->ContextDispose(job.context);
	if (error == 0)
		return (struct xdpb_llvm_code *)job.jit;
	xdpb_llvm_code_free((struct xdpb_llvm_code *)job.jit);
	errno = -error;
	return NULL;
}

void
xdpb_llvm_code_free(struct xdpb_llvm_code *code)
{
	if (code == NULL)
		return;

	struct job job = {.llvm = xdpb_llvm_api()};
	check(&job, job.llvm->OrcDisposeLLJIT((LLVMOrcLLJITRef)code));
}
