/* SPDX-License-Identifier: BSD-3-Clause */
/* xdpburst ctl: talks to a forwarder, or to any application with a control socket. */
#include <stdlib.h>
#include <string.h>

#include "bpftool.h"
#include "capture.h"
#include "command.h"
#include "guess.h"
#include "verbs.h"

#define MEMBER(name) offsetof(struct ctl_config, name)

const char *const condition_names[] = {"any", "noexist", "exist", NULL};

static const struct option_spec option_specs[] = {
	{
		.name = "socket",
		.value_name = "NAME|PATH",
		.help = "The forwarder's control socket, if it is not the only one",
		.kind = OPTION_STRING,
		.offset = MEMBER(socket),
	},
	{
		.name = "port",
		.value_name = "PORT",
		.help = "Only this port and what runs on it, by name or number",
		.kind = OPTION_STRING,
		.offset = MEMBER(port),
	},
	{
		.name = "reset",
		.value_name = "MAP",
		.help = "prog load: start this map afresh",
		.kind = OPTION_LIST,
		.offset = MEMBER(resets),
	},
	{
		.name = "reset-all",
		.help = "prog load: carry no map over",
		.kind = OPTION_FLAG,
		.offset = MEMBER(reset_all),
	},
	{
		.name = "dry-run",
		.help = "prog load: only tell what would become of the maps",
		.kind = OPTION_FLAG,
		.offset = MEMBER(dry_run),
	},
	{
		.name = "if",
		.help = "map update: whether the entry must exist already",
		.kind = OPTION_CHOICE,
		.offset = MEMBER(condition),
		.choices = condition_names,
	},
	{
		.name = "action",
		.value_name = "VERDICT",
		.help = "capture: only aborted, drop, pass, tx or redirect",
		.kind = OPTION_LIST,
		.offset = MEMBER(actions),
	},
	{
		.name = "snaplen",
		.value_name = "N",
		.help = "capture: bytes to keep of each packet",
		.kind = OPTION_U32,
		.offset = MEMBER(snaplen),
		.min = 1,
		.max = CAPTURE_MAX_RECORD,
	},
	{
		.name = "interval",
		.value_name = "MS",
		.help = "watch: milliseconds between views",
		.kind = OPTION_U32,
		.offset = MEMBER(interval_ms),
		.min = 10,
		.max = 3600 * 1000,
	},
	{
		.name = "count",
		.value_name = "N",
		.help = "watch, events, capture: stop after this many",
		.kind = OPTION_U64,
		.offset = MEMBER(count),
		.min = 1,
		.max = UINT64_MAX,
	},
	{0},
};

static const struct option_group option_groups[] = {
	{option_specs, 0},
	{object_option_specs, MEMBER(shared)},
	{json_option_specs, MEMBER(shared)},
	{0},
};

static const struct ctl_config defaults = {
	.shared.engine = ENGINE_UNCHANGED,
	.snaplen = CAPTURE_MAX_RECORD,
	.interval_ms = 1000,
};

static const struct verb {
	struct subcommand usage; /* Whose operands are counted: those in brackets are optional. */
	enum status (*run)(struct session *session);
	const char *options; /* Besides --socket, each between spaces. */
} verbs[] = {
	{{"port list", "", "List the ports and their programs"}, verb_port_list, " json port "},
	{{"prog list", "", "List the programs"}, verb_prog_list, " json port "},
	{{"prog load", "OBJ", "Replace the program under traffic, and carry its maps over"},
         verb_prog_load,
         " json port prog engine maps set map-size map-flags inner-map with share-map reset "
         "reset-all dry-run "},
	{{"prog unload", "", "Remove the program and its maps; every packet then passes"},
         verb_prog_unload,
         " json port "},
	{{"map list", "", "List the maps"}, verb_map_list, " json port "},
	{{"map lookup", "MAP [KEY]", "Show an entry"}, verb_map_lookup, " json port "},
	{{"map update", "MAP [KEY] VALUE", "Add or change an entry"},
         verb_map_update,
         " json port if "},
	{{"map delete", "MAP [KEY]", "Delete an entry"}, verb_map_delete, " json port "},
	{{"map dump", "[MAP]", "Show all entries; with --json, as a map file"},
         verb_map_dump,
         " json port "},
	{{"map load", "FILE [MAP]", "Check a whole map file, then store its entries"},
         verb_map_load,
         " json port "},
	{{"global get", "[NAME]", "Show global variables"}, verb_global_get, " json port "},
	{{"global set", "NAME VALUE", "Set a global variable"}, verb_global_set, " json port "},
	{{"state save", "[FILE]", "Save the maps to the forwarder's state file, or to FILE"},
         verb_state_save,
         " json port "},
	{{"stats", "", "Show the counters"}, verb_stats, " json "},
	{{"watch", "", "Show rates, bulk sizes, rings and failed guards, live"},
         verb_watch,
         " json interval count "},
	{{"events", "", "Follow bpf_printk() text, ring buffer records and perf samples"},
         verb_events,
         " json count "},
	{{"capture", "FILE", "Write packets and their verdicts as pcapng"},
         verb_capture,
         " json port action snaplen count "},
	{{"metrics", "[FILE]", "Write the counters in Prometheus's text format"}, verb_metrics, ""},
	{{0}, NULL, NULL},
};

static unsigned int
count_words(const char *text, char first_letter_not)
{
	unsigned int count = 0;

	for (const char *at = text; *at != '\0'; at++)
		count += (at == text || at[-1] == ' ') && *at != first_letter_not;
	return count;
}

/* Returns the verb that the operands name. If there is none, `guess` may have a near one. */
static const struct verb *
match_verb(const struct operands *operands, struct guess *guess)
{
	char *pair = format_string("%s %s", operands->items[0], operands->items[1] ?: "");
	const struct verb *verb = verbs;

	for (; verb->run != NULL; verb++) {
		const char *typed =
			strchr(verb->usage.words, ' ') != NULL ? pair : operands->items[0];

		if (strcmp(typed, verb->usage.words) == 0)
			break;
		guess_offer(guess, typed, strlen(typed), verb->usage.words);
	}
	free(pair);
	return verb->run != NULL ? verb : NULL;
}

/* The verbs that start with `noun` or, if there is none, all of them. */
static char *
list_verbs(const char *noun)
{
	char *list = NULL;

	for (const struct verb *verb = verbs; verb->run != NULL; verb++) {
		const char *words = verb->usage.words;

		if (noun != NULL && (strcspn(words, " ") != strlen(noun) ||
		                     strncmp(words, noun, strlen(noun)) != 0))
			continue;

		char *longer = format_string("%s%s%s", list ?: "", list != NULL ? ", " : "", words);
		free(list);
		list = longer;
	}
	return list ?: list_verbs(NULL);
}

static const struct verb *
find_verb(const struct operands *operands)
{
	const char *first = operands->items[0];
	const char *second = operands->items[1];
	struct guess guess = {0};
	const struct verb *verb = match_verb(operands, &guess);

	if (verb != NULL)
		return verb;

	char *hint = guess.best != NULL ? NULL : list_verbs(first);
	message_error("ctl: unknown command '%s%s%s': %s%s%s", first, second != NULL ? " " : "",
	              second ?: "", hint == NULL ? "did you mean '" : "the choices are ",
	              guess.best ?: hint, hint == NULL ? "'?" : "");
	free(hint);
	return NULL;
}

static bool
is_given(const struct ctl_config *config, const struct option_spec *spec, size_t offset)
{
	static const size_t sizes[] = {
		[OPTION_FLAG] = sizeof(bool),          [OPTION_STRING] = sizeof(const char *),
		[OPTION_LIST] = sizeof(const char **), [OPTION_CHOICE] = sizeof(unsigned int),
		[OPTION_U32] = sizeof(uint32_t),       [OPTION_U64] = sizeof(uint64_t),
	};

	return memcmp((const char *)config + offset, (const char *)&defaults + offset,
	              sizes[spec->kind]) != 0;
}

/* An option that would be ignored is more likely a misunderstanding. */
static enum status
check_options(const struct ctl_config *config, const struct verb *verb)
{
	for (const struct option_group *group = option_groups; group->specs != NULL; group++) {
		for (const struct option_spec *spec = group->specs; spec->name != NULL; spec++) {
			char *word = format_string(" %s ", spec->name);
			bool taken =
				strstr(verb->options, word) || strcmp(spec->name, "socket") == 0;

			free(word);
			if (!taken && is_given(config, spec, group->offset + spec->offset))
				return FAIL(STATUS_USAGE, "ctl: '%s' takes no --%s",
				            verb->usage.words, spec->name);
		}
	}
	return STATUS_OK;
}

static enum status
run_verb(struct session *session, const struct verb *verb, const struct operands *operands)
{
	const struct subcommand *usage = &verb->usage;
	unsigned int skipped = count_words(usage->words, '\0');
	unsigned int count = operands->count - skipped;

	if (count < count_words(usage->operands, '[') || count > count_words(usage->operands, '\0'))
		return FAIL(STATUS_USAGE, "ctl: '%s' takes %s", usage->words,
		            usage->operands[0] != '\0' ? usage->operands : "no operand");
	session->operands = operands->items + skipped;
	return check_options(&session->config, verb) ?: verb->run(session);
}

static enum status
run_line(int argc, char **argv)
{
	struct session session = {.connection.fd = -1};
	struct operands operands = options_parse(&ctl_command, argc, argv, &session.config);
	const struct verb *verb = find_verb(&operands);

	session.connection.socket = session.config.socket;

	enum status status = verb != NULL ? run_verb(&session, verb, &operands) : STATUS_USAGE;
	connection_close(&session.connection);
	options_release(&ctl_command, &session.config);
	return status;
}

static enum status
run_ctl(int argc, char **argv)
{
	struct translation line = {0};
	enum status status = bpftool_translate(&line, argc, argv) ?: run_line(line.argc, line.argv);

	bpftool_release(&line);
	return status;
}

const struct command ctl_command = {
	.name = "ctl",
	.synopsis = "COMMAND [OPERAND...] [OPTION...]",
	.summary = "Inspect and change a running forwarder",
	.description =
		"Talks to 'xdpburst fwd', or to any application that opened a control socket.\n"
		"A KEY or a VALUE is JSON as in a map file, where text needs no quotes, or raw\n"
		"bytes such as hex:c0000201. Queues, stacks and Bloom filters take no KEY.\n"
		"\n"
		"  xdpburst ctl map update blocked_v4 192.0.2.1 0\n"
		"  xdpburst ctl prog load filter-v2.o --reset flows\n"
		"  xdpburst ctl capture dropped.pcapng --action drop --count 100\n",
	.min_operands = 1,
	.max_operands = MAX_OPERANDS,
	.options = option_groups,
	.subcommands = &verbs[0].usage,
	.subcommand_size = sizeof(verbs[0]),
	.defaults = &defaults,
	.config_size = sizeof(struct ctl_config),
	.run = run_ctl,
};
