/* SPDX-License-Identifier: BSD-3-Clause */
#include "machine.h"

#include <dirent.h>
#include <errno.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>

#include "report.h"

#define CPU_DIRECTORY "/sys/devices/system/cpu"

/* The rest of the first line that starts with `label`, or null. Frees `path`. */
static json_t *
find_line(char *path, const char *label)
{
	FILE *file = fopen(path, "re");
	json_t *found = json_null();
	char line[512];

	free(path);
	if (file == NULL)
		return found;
	while (json_is_null(found) && fgets(line, sizeof(line), file) != NULL) {
		if (strncmp(line, label, strlen(label)) != 0)
			continue;

		const char *rest = line + strlen(label);

		line[strcspn(line, "\n")] = '\0';
		found = report_string(rest + strspn(rest, "\t :"));
	}
	fclose(file);
	return found;
}

static cpu_set_t
allowed_cpus(void)
{
	cpu_set_t allowed;

	if (sched_getaffinity(0, sizeof(allowed), &allowed) != 0) {
		CPU_ZERO(&allowed);
		CPU_SET(0, &allowed);
	}
	return allowed;
}

uint32_t
first_allowed_cpu(void)
{
	cpu_set_t allowed = allowed_cpus();
	uint32_t cpu = 0;

	while (!CPU_ISSET(cpu, &allowed))
		cpu++;
	return cpu;
}

static bool
share_a_core(uint32_t first, uint32_t second)
{
	json_t *siblings[2];

	for (int i = 0; i < 2; i++)
		siblings[i] = find_line(format_string(CPU_DIRECTORY
		                                      "/cpu%u/topology/thread_siblings_list",
		                                      i == 0 ? first : second),
		                        "");

	bool shared = !json_is_null(siblings[0]) && json_equal(siblings[0], siblings[1]);

	json_decref(siblings[0]);
	json_decref(siblings[1]);
	return shared;
}

int
second_allowed_core(void)
{
	cpu_set_t allowed = allowed_cpus();
	uint32_t first = first_allowed_cpu();

	for (uint32_t cpu = first + 1; cpu < CPU_SETSIZE; cpu++) {
		if (CPU_ISSET(cpu, &allowed) && !share_a_core(first, cpu))
			return (int)cpu;
	}
	return -1;
}

static cpu_set_t
set_of(uint32_t cpu)
{
	cpu_set_t only;

	CPU_ZERO(&only);
	CPU_SET(cpu, &only);
	return only;
}

enum status
pin_to_cpu(uint32_t cpu)
{
	cpu_set_t only = set_of(cpu);

	if (sched_setaffinity(0, sizeof(only), &only) != 0)
		return FAIL(STATUS_MACHINE, "cannot stay on CPU %u: %s", cpu, strerror(errno));
	return STATUS_OK;
}

int
start_thread_on(uint32_t cpu, pthread_t *thread, void *(*body)(void *), void *arg)
{
	cpu_set_t only = set_of(cpu);
	pthread_attr_t attributes;

	pthread_attr_init(&attributes);

	int err = pthread_attr_setaffinity_np(&attributes, sizeof(only), &only);

	if (err == 0)
		err = pthread_create(thread, &attributes, body, arg);
	pthread_attr_destroy(&attributes);
	return err;
}

json_t *
machine_vulnerability(const char *name)
{
	return find_line(format_string(CPU_DIRECTORY "/vulnerabilities/%s", name), "");
}

static json_t *
describe_mitigations(void)
{
	json_t *mitigations = must(json_object());
	struct dirent **entries = NULL;
	int count = scandir(CPU_DIRECTORY "/vulnerabilities", &entries, NULL, alphasort);

	for (int i = 0; i < count; i++) {
		const char *name = entries[i]->d_name;
		json_t *state = machine_vulnerability(name);

		if (json_is_string(state) && strcmp(json_string_value(state), "Not affected") != 0)
			json_object_set(mitigations, name, state);
		json_decref(state);
		free(entries[i]);
	}
	free(entries);
	return mitigations;
}

json_t *
machine_report(void)
{
	cpu_set_t allowed = allowed_cpus();
	struct utsname system;

	uname(&system);
	return must(json_pack("{s:o, s:i, s:o, s:o}", "cpu",
	                      find_line(format_string("/proc/cpuinfo"), "model name"), "cpus",
	                      CPU_COUNT(&allowed), "kernel", report_string(system.release),
	                      "mitigations", describe_mitigations()));
}
