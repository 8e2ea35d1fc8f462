/* SPDX-License-Identifier: BSD-3-Clause */
/* How a command writes its result. */
#include "common/error.h"
#include "control/request.h"

int
xdpb_request_reply(struct xdpb_request *request, json_t *result)
{
	bool written = result != NULL && json_dumpf(result, request->out,
	                                            JSON_COMPACT | JSON_REAL_PRECISION(12)) == 0;

	json_decref(result);
	return written ? 0 : xdpb_fail_memory();
}

/* Jansson would take seconds over a large dump. Ours is UTF-8 with no control but newlines. */
static ssize_t
write_within_string(void *cookie, const char *text, size_t size)
{
	struct xdpb_buffer *output = cookie;
	char *start = xdpb_buffer_reserve_output(output, 2 * size);
	char *end = start;

	if (start == NULL) {
		errno = ENOMEM;
		return 0;
	}
	for (size_t i = 0; i < size; i++) {
		if (text[i] == '"' || text[i] == '\\' || text[i] == '\n')
			*end++ = '\\';
		*end++ = text[i] == '\n' ? 'n' : text[i];
	}
	output->length += (size_t)(end - start);
	return (ssize_t)size;
}

int
xdpb_request_reply_text(struct xdpb_request *request)
{
	struct xdpb_client *client = request->client;
	FILE *text = fopencookie(&client->output, "w",
	                         (cookie_io_functions_t){.write = write_within_string});

	if (text == NULL)
		return xdpb_fail_memory();
	fputs("{\"text\":\"", client->out);
	fflush(client->out);
	request->out = text;
	return 0;
}
