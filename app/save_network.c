/* SPDX-License-Identifier: BSD-3-Clause */
/* xdpburst save-network: the tables of this network namespace as a file. */
#include "command.h"
#include "network_source.h"
#include "outputs.h"

static enum status
write_file(struct xdpb_network *network, const char *path)
{
	struct outputs outputs = {0};
	FILE *out = outputs_open(&outputs, path);
	enum status status = STATUS_USAGE;

	if (out != NULL)
		status = xdpb_network_save(network, out) == 0 ? outputs_commit(&outputs)
		                                              : FAIL_LIBRARY(STATUS_MACHINE);
	outputs_close(&outputs);
	return status;
}

static const char no_config;

static enum status
run_save_network(int argc, char **argv)
{
	char config;
	const struct operands operands = options_parse(&save_network_command, argc, argv, &config);
	struct xdpb_network *network = NULL;
	enum status status = network_source_open(NETWORK_LINUX, &network);

	if (status == STATUS_OK)
		status = write_file(network, operands.items[0]);
	xdpb_network_put(network);
	return status;
}

const struct command save_network_command = {
	.name = "save-network",
	.synopsis = "FILE",
	.summary = "Save Linux's routes, rules and neighbours, for --network",
	.description =
		"Writes the tables of this network namespace as a network file, and needs no\n"
		"privilege. FILE may be - for standard output.\n",
	.min_operands = 1,
	.max_operands = 1,
	.options = (const struct option_group[]){{0}},
	.defaults = &no_config,
	.config_size = sizeof(no_config),
	.run = run_save_network,
};
