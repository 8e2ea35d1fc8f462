/* SPDX-License-Identifier: BSD-3-Clause */
/* The verbs on the network. */
#include <stdlib.h>
#include <string.h>

#include "report.h"
#include "verbs.h"

enum status
verb_network_dump(struct session *session)
{
	struct request request;

	request_start(&request, "network.dump");
	request_text(&request, "name", session->operands[0]);
	request_text(&request, "format", session->config.shared.json ? "file" : "text");
	return session_write_text(session, &request, "-", false);
}

enum status
verb_network_save(struct session *session)
{
	struct request request;

	request_start(&request, "network.dump");
	request_text(&request, "format", "file");
	return session_write_text(session, &request, session->operands[0], false);
}

static enum status
add_field(json_t *query, const char *field)
{
	const char *equals = strchr(field, '=');

	if (equals == NULL)
		return FAIL(STATUS_USAGE, "--field takes NAME=VALUE, not '%s'", field);

	char *name = escape_string(field, (size_t)(equals - field));
	json_object_set_new(query, name, report_string(equals + 1));
	free(name);
	return STATUS_OK;
}

enum status
verb_network_lookup(struct session *session)
{
	const struct string_list *fields = &session->config.fields;
	json_t *query = must(json_pack("{s:o}", "to", report_string(session->operands[0])));
	enum status status = STATUS_OK;
	struct request request;

	for (size_t i = 0; status == STATUS_OK && i < fields->count; i++)
		status = add_field(query, fields->items[i]);
	if (status != STATUS_OK) {
		json_decref(query);
		return status;
	}
	session_request(session, &request, "network.lookup");
	request_json(&request, "query", query);
	return session_print_result(session, &request);
}
