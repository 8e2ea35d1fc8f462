/* SPDX-License-Identifier: BSD-3-Clause */
#include "prompt_commands.h"

#include <stdlib.h>
#include <string.h>

#include "guess.h"
#include "report.h"
#include "stats.h"

/* Has one of the two functions. The second is called for each port that the operand names. */
struct action {
	struct subcommand syntax;
	void (*run)(struct session *session, const char *operand);
	void (*run_on_port)(struct session *session, struct port *port, struct port_marks *marks);
};

static void
start(struct session *session, const char *operand __rte_unused)
{
	if (session->forwarder->forwarding)
		message_notice("already forwarding");
	else if (workers_start(session->forwarder) == STATUS_OK)
		workers_announce(session->forwarder);
}

static void
show_totals(struct session *session, const char *operand __rte_unused)
{
	json_t *sample = stats_sample(session->forwarder);

	stats_print(session->forwarder, stats_report(session->forwarder, sample));
	json_decref(sample);
}

static void
stop(struct session *session, const char *operand)
{
	if (!session->forwarder->forwarding) {
		message_notice("not forwarding; 'start' begins");
		return;
	}
	if (session->forwarder->serves_host) {
		message_error("that would cut the host off; 'prog unload' passes every packet, "
		              "and 'quit' gives the interface back");
		return;
	}
	workers_stop(session->forwarder);
	show_totals(session, operand);
}

static void
set_burst(struct session *session, const char *operand)
{
	struct forwarder *forwarder = session->forwarder;
	const bool was_forwarding = forwarder->forwarding;
	uint32_t burst;

	if (!parse_decimal(operand, strlen(operand), XDPB_MAX_BURST, &burst) || burst == 0) {
		message_error("a burst is 1 to %u packets, not '%s'", XDPB_MAX_BURST, operand);
		return;
	}
	workers_stop(forwarder);
	forwarder->config.shared.burst = burst;
	if (was_forwarding)
		workers_start(forwarder);
}

static void
show_stats(struct session *session, struct port *port, struct port_marks *marks)
{
	json_t *now = stats_sample(session->forwarder);
	json_t *counted = sample_since(now, marks->cleared);
	json_t *span = sample_since(now, marks->shown);
	json_t *report = stats_port_row(counted, port);

	stats_add_port_rates(report, span, port);
	stats_print(session->forwarder, report);
	json_decref(span);
	json_decref(counted);
	json_decref(marks->shown);
	marks->shown = now;
}

static json_t *
driver_counters(uint16_t port_id)
{
	const int count = RTE_MAX(rte_eth_xstats_get_names(port_id, NULL, 0), 0);
	struct rte_eth_xstat_name *names = must(calloc((size_t)count + 1, sizeof(*names)));
	struct rte_eth_xstat *values = must(calloc((size_t)count + 1, sizeof(*values)));
	json_t *counters = must(json_object());

	if (rte_eth_xstats_get_names(port_id, names, (unsigned int)count) == count &&
	    rte_eth_xstats_get(port_id, values, (unsigned int)count) == count)
		for (int i = 0; i < count; i++)
			report_set_count(counters, names[values[i].id].name, values[i].value);
	free(values);
	free(names);
	return counters;
}

static json_t *
sample_with_driver(const struct session *session, const struct port *port)
{
	json_t *sample = stats_sample(session->forwarder);

	if (port->info->is_ethdev)
		json_object_set_new(stats_find_port(sample, port), "driver",
		                    driver_counters(port->number));
	return sample;
}

static void
show_xstats(struct session *session, struct port *port, struct port_marks *marks)
{
	json_t *now = sample_with_driver(session, port);
	json_t *counted = sample_since(now, marks->cleared);
	json_t *report = stats_describe_port(now, port);

	sample_report(stats_find_port(counted, port), report, true);
	COPY_MEMBERS(report, stats_find_port(counted, port), "driver");
	stats_print(session->forwarder, report);
	json_decref(counted);
	json_decref(now);
}

static void
clear_stats(struct session *session, struct port *port, struct port_marks *marks)
{
	json_decref(marks->cleared);
	marks->cleared = sample_with_driver(session, port);
}

static void
help(struct session *session __rte_unused, const char *operand __rte_unused)
{
	command_list_subcommands(&prompt_command);
	puts("\nAs in 'xdpburst ctl', with the same options:");
	command_list_subcommands(&ctl_command);
	fflush(stdout);
}

static void
quit(struct session *session, const char *operand __rte_unused)
{
	session->quit = true;
}

static const struct action actions[] = {
	{{"start", NULL, "Start forwarding"}, .run = start},
	{{"stop", NULL, "Stop forwarding, and show the totals"}, .run = stop},
	{{"show fwd stats all", NULL, "Show the totals"}, .run = show_totals},
	{{"show port stats", "PORT|all", "Show counts, and rates since they were last shown"},
         .run_on_port = show_stats},
	{{"show port xstats", "PORT|all", "Show every counter of the data path and the driver"},
         .run_on_port = show_xstats},
	{{"clear port stats", "PORT|all", "Have those two count from now"},
         .run_on_port = clear_stats},
	{{"clear port xstats", "PORT|all", "The same"}, .run_on_port = clear_stats},
	{{"set burst", "N", "Set the packets in a burst"}, .run = set_burst},
	{{"help", NULL, "List the commands"}, .run = help},
	{{"quit", NULL, "Stop, print the counts and exit"}, .run = quit},
	{{NULL, NULL, NULL}, .run = NULL},
};

const struct command prompt_command = {
	.subcommands = &actions[0].syntax,
	.subcommand_size = sizeof(actions[0]),
};

static bool
names_port(const char *operand, const struct port *port)
{
	uint32_t number;

	if (parse_decimal(operand, strlen(operand), UINT16_MAX, &number))
		return number == port->number && !port->is_tap;
	return strcmp(operand, "all") == 0 || strcmp(operand, port->name) == 0;
}

static void
run_on_ports(struct session *session, const struct action *action, const char *operand)
{
	struct forwarder *forwarder = session->forwarder;
	bool found = false;

	FOR_EACH_PORT(port, forwarder) {
		if (!names_port(operand, port))
			continue;
		action->run_on_port(session, port, &session->marks[port - forwarder->ports]);
		found = true;
	}
	if (!found)
		message_error("there is no port '%s'; 'show port stats all' lists them", operand);
}

/* A copy with one space between words, and none at the end. */
static char *
squeeze(const char *line)
{
	char *copy = must(strdup(line));
	char *end = copy;

	while (*line != '\0') {
		size_t length = strcspn(line, BLANKS);

		end = mempcpy(end, line, length);
		line += length + strspn(line + length, BLANKS);
		if (*line != '\0')
			*end++ = ' ';
	}
	*end = '\0';
	return copy;
}

/* What follows the words in the line, or NULL if it does not begin with them. */
static const char *
after_words(const char *line, const char *words, size_t length)
{
	if (strncmp(line, words, length) != 0 || (line[length] != ' ' && line[length] != '\0'))
		return NULL;
	return line + length + (line[length] == ' ');
}

static bool
shares_first_word(const char *line, const struct subcommand *syntax)
{
	return after_words(line, syntax->words, strcspn(syntax->words, " ")) != NULL;
}

static bool
is_for_ctl(const char *line)
{
	const struct subcommand *syntax = NULL;

	while ((syntax = command_next_subcommand(&ctl_command, syntax)) != NULL)
		if (shares_first_word(line, syntax))
			return true;
	return line[0] == '-';
}

static bool
try_action(struct session *session, const struct action *action, const char *line)
{
	const char *operand = after_words(line, action->syntax.words, strlen(action->syntax.words));

	if (operand == NULL || (*operand != '\0') != (action->syntax.operands != NULL))
		return false;
	if (action->run != NULL)
		action->run(session, operand);
	else
		run_on_ports(session, action, operand);
	return true;
}

/* Holds each of the commands against as many words of the line as it has itself. */
static void
guess_among(struct guess *guess, const char *line, const struct command *command)
{
	const struct subcommand *syntax = NULL;

	while ((syntax = command_next_subcommand(command, syntax)) != NULL) {
		const char *end = strchrnul(line, ' ');

		for (const char *at = syntax->words; *at != '\0' && *end != '\0'; at++)
			if (*at == ' ')
				end = strchrnul(end + 1, ' ');
		guess_offer(guess, line, (size_t)(end - line), syntax->words);
	}
}

static void
refuse(const char *line)
{
	struct guess guess = {0};

	guess_among(&guess, line, &prompt_command);
	guess_among(&guess, line, &ctl_command);
	if (guess.slips > 0) {
		message_error("unknown command '%s': did you mean '%s'?", line, guess.best);
		return;
	}
	message_error("unknown command '%s'; 'help' lists them", line);
	for (const struct action *action = actions; action->syntax.words != NULL; action++)
		if (shares_first_word(line, &action->syntax))
			message_notice("there is '%s%s%s'", action->syntax.words,
			               action->syntax.operands != NULL ? " " : "",
			               action->syntax.operands ?: "");
}

bool
session_run(struct session *session, const char *line)
{
	char *words = squeeze(line);
	const struct action *action = actions;
	bool for_ctl = false;

	while (action->syntax.words != NULL && !try_action(session, action, words))
		action++;
	if (action->syntax.words == NULL) {
		for_ctl = is_for_ctl(words);
		if (!for_ctl)
			refuse(words);
	}
	free(words);
	return !for_ctl;
}

void
session_release(struct session *session)
{
	for (size_t i = 0; i < RTE_DIM(session->marks); i++) {
		json_decref(session->marks[i].shown);
		json_decref(session->marks[i].cleared);
	}
}
