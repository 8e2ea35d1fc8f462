/* SPDX-License-Identifier: BSD-3-Clause */
#include "verify.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "kernel.h"
#include "report.h"
#include "trial/child.h"

char *
kernel_obstacle(void)
{
	/*
	 * Returning an address takes CAP_PERFMON, as does comparing packet pointers. Without it the
	 * verifier would refuse sound programs, and seem to blame them.
	 */
	const struct bpf_insn probe[] = {
		{.code = BPF_ALU64 | BPF_MOV | BPF_X, .dst_reg = BPF_REG_0, .src_reg = BPF_REG_10},
		{.code = BPF_ALU | BPF_MOV | BPF_X, .dst_reg = BPF_REG_0, .src_reg = BPF_REG_0},
		{.code = BPF_JMP | BPF_EXIT},
	};
	int fd = bpf_prog_load(BPF_PROG_TYPE_XDP, NULL, "BSD", probe,
	                       sizeof(probe) / sizeof(*probe), NULL);

	if (fd >= 0) {
		close(fd);
		return NULL;
	}

	bool forbidden = fd == -EPERM || fd == -EACCES;
	return format_string(
		"the kernel does not load XDP programs: %s%s", strerror(-fd),
		forbidden ? "; run as root, or with CAP_BPF, CAP_PERFMON and CAP_NET_ADMIN" : "");
}

enum status
kernel_probe(void)
{
	char *obstacle = kernel_obstacle();
	enum status status = obstacle == NULL ? STATUS_OK : FAIL(STATUS_MACHINE, "%s", obstacle);

	free(obstacle);
	return status;
}

/* A child_job for a trial. It writes the answer as JSON. */
static enum status
write_answer(const void *trial, FILE *out)
{
	struct kernel kernel = {.trial = trial};
	enum kernel_answer result = kernel_load(&kernel);
	json_t *answer = must(json_pack(
		"{s:o}", "accepted",
		result == KERNEL_UNKNOWN ? json_null() : json_boolean(result == KERNEL_ACCEPTED)));

	if (result != KERNEL_ACCEPTED)
		json_object_set_new(answer, "reason", report_string(kernel.reason));
	if (result == KERNEL_REFUSED)
		json_object_set_new(answer, "log", kernel_log_tail(&kernel));
	if (result == KERNEL_UNKNOWN)
		kernel_report_unknown(kernel.trial->subject->path, kernel.reason);
	json_dumpf(answer, out, 0);
	json_decref(answer);
	kernel_close(&kernel);
	return STATUS_OK;
}

/* In a child process, because libbpf can crash on a damaged object. */
static enum status
ask_verifier(const struct trial *trial, json_t *report)
{
	void *text;
	size_t size;
	enum status status = child_run("the kernel's load", write_answer, trial, &text, &size);

	if (status == STATUS_OK) {
		json_t *answer = must(json_loadb(text, size, 0, NULL));
		const json_t *accepted = json_object_get(answer, "accepted");

		if (!json_is_true(accepted))
			status = json_is_false(accepted) ? STATUS_NO : STATUS_MACHINE;
		json_object_set_new(report, "kernel", answer);
	}
	free(text);
	return status;
}

enum status
kernel_verify(const struct subject *subject, struct xdpb_program *program, json_t *report)
{
	struct trial trial;
	enum status status = trial_open(&trial, subject, program, 1);

	if (status == STATUS_OK)
		status = ask_verifier(&trial, report);
	trial_close(&trial);
	return status;
}
