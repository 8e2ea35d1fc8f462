/* SPDX-License-Identifier: BSD-3-Clause */
/* The target's types, and how alike an object's types are to them. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "object/core.h"

static const uint8_t target_btf[] = {
#include "object/core_target.h"
};

/* Types of Linux that programs ask about, and whose layout is left to the object. */
static const char *const named_types[] = {
	"__sk_buff",
	"arphdr",
	"bpf_ct_opts",
	"bpf_dynptr",
	"bpf_fib_lookup",
	"bpf_iter_bits",
	"bpf_iter_num",
	"bpf_lpm_trie_key_u8",
	"bpf_map",
	"bpf_prog",
	"bpf_ringbuf",
	"bpf_sock",
	"bpf_sock_addr",
	"bpf_tcp_sock",
	"bpf_timer",
	"bpf_wq",
	"bpf_xdp_sock",
	"dccp_hdr",
	"frag_hdr",
	"genevehdr",
	"gre_base_hdr",
	"igmpv3_query",
	"inet_sock",
	"iov_iter",
	"ip_comp_hdr",
	"ipv6_sr_hdr",
	"mld_msg",
	"mpls_label",
	"mpls_shim_hdr",
	"nd_msg",
	"net",
	"net_device",
	"nf_conn",
	"pppoe_hdr",
	"sctp_chunkhdr",
	"sctphdr",
	"sk_buff",
	"skb_shared_info",
	"sock",
	"task_struct",
	"tcp_sock",
	"vlan_ethhdr",
	"vxlanhdr",
	"xdp_buff",
	"xdp_frame",
	"xdp_rss_hash_type",
	"xdp_rxq_info",
	"xdp_txq_info",
};

int
xdpb_core_open(struct xdpb_core *core, const struct xdpb_types *local)
{
	int err = xdpb_types_open(&core->target, &core->arena, target_btf, sizeof(target_btf));

	core->local = local;
	for (uint32_t id = 1; err == 0 && id < core->target.count; id++) {
		const struct btf_type *type = xdpb_type(&core->target, id);

		if (type->name_off != 0)
			err = xdpb_names_add(&core->target_names,
			                     xdpb_type_name(&core->target, type), id);
	}
	xdpb_names_sort(&core->target_names);
	return err;
}

void
xdpb_core_close(struct xdpb_core *core)
{
	btf__free(core->target.btf);
	free(core->target_names.items);
	xdpb_arena_free(&core->arena);
}

enum xdpb_core_presence
xdpb_core_find(const struct xdpb_core *core, uint32_t local_id, uint32_t *target_id)
{
	const struct btf_type *local = xdpb_type(core->local, local_id);
	const char *flavoured = xdpb_type_name(core->local, local);
	char name[XDPB_MAX_NAME + 1];

	snprintf(name, sizeof(name), "%.*s", (int)xdpb_name_essence(flavoured), flavoured);
	*target_id = xdpb_names_find(&core->target_names, name);
	if (*target_id != 0 && xdpb_core_same_kind(local, xdpb_type(&core->target, *target_id)))
		return XDPB_CORE_DESCRIBED;
	*target_id = 0;
	return XDPB_NAME_AMONG(named_types, name) != NULL ? XDPB_CORE_NAMED : XDPB_CORE_ABSENT;
}

/* The target's own names have no flavours. */
static bool
same_name(const struct xdpb_core *core, const char *local, uint32_t target_offset)
{
	const char *target = xdpb_type_string(&core->target, target_offset);
	size_t length = strlen(target);

	return strncmp(local, target, length) == 0 && xdpb_name_essence(local) == length;
}

const char *
xdpb_core_enumerator_name(const struct xdpb_types *types, const struct btf_type *type,
                          uint32_t index)
{
	if (!btf_is_any_enum(type) || index >= btf_vlen(type))
		return NULL;
	return xdpb_type_string(types, btf_is_enum(type) ? btf_enum(type)[index].name_off
	                                                 : btf_enum64(type)[index].name_off);
}

bool
xdpb_core_find_enumerator(const struct xdpb_core *core, const struct btf_type *target,
                          const char *name, uint64_t *value)
{
	/* The target has no 64-bit enums. */
	for (uint32_t i = 0; btf_is_enum(target) && i < btf_vlen(target); i++) {
		if (same_name(core, name, btf_enum(target)[i].name_off)) {
			*value = (uint64_t)(int64_t)btf_enum(target)[i].val;
			return true;
		}
	}
	return false;
}

/* The recursion below ends because each step goes deeper into the target, which has no pointers. */

bool
xdpb_core_fields_agree(const struct xdpb_core *core, uint32_t local_id, uint32_t target_id)
{
	const struct btf_type *local = xdpb_type_bare(core->local, local_id);
	const struct btf_type *target = xdpb_type_bare(&core->target, target_id);

	if (btf_is_composite(local) && btf_is_composite(target))
		return true;
	if (!xdpb_core_same_kind(local, target))
		return false;
	if (btf_is_array(local))
		return xdpb_core_fields_agree(core, btf_array(local)->type,
		                              btf_array(target)->type);
	if (btf_is_any_enum(local) && local->name_off != 0 && target->name_off != 0)
		return same_name(core, xdpb_type_name(core->local, local), target->name_off);
	return true;
}

bool
xdpb_core_types_agree(const struct xdpb_core *core, uint32_t local_id, uint32_t target_id)
{
	const struct btf_type *local = xdpb_type_bare(core->local, local_id);
	const struct btf_type *target = xdpb_type_bare(&core->target, target_id);

	if (!xdpb_core_same_kind(local, target))
		return false;
	if (btf_is_array(local))
		return xdpb_core_types_agree(core, btf_array(local)->type, btf_array(target)->type);
	return true;
}

static bool
enumerators_match(const struct xdpb_core *core, const struct btf_type *local,
                  const struct btf_type *target)
{
	uint64_t value;

	if (local->size != target->size)
		return false;
	for (uint32_t i = 0; i < btf_vlen(local); i++)
		if (!xdpb_core_find_enumerator(
			    core, target, xdpb_core_enumerator_name(core->local, local, i), &value))
			return false;
	return true;
}

static bool
has_matching_member(const struct xdpb_core *core, const struct btf_member *local,
                    const struct btf_type *target)
{
	const char *name = xdpb_type_string(core->local, local->name_off);

	for (uint32_t i = 0; i < btf_vlen(target); i++) {
		const struct btf_member *member = &btf_members(target)[i];

		if (same_name(core, name, member->name_off) &&
		    xdpb_core_types_match(core, local->type, member->type))
			return true;
	}
	return false;
}

bool
xdpb_core_types_match(const struct xdpb_core *core, uint32_t local_id, uint32_t target_id)
{
	const struct btf_type *local = xdpb_type_bare(core->local, local_id);
	const struct btf_type *target = xdpb_type_bare(&core->target, target_id);

	if (!xdpb_core_same_kind(local, target) || btf_vlen(local) > btf_vlen(target) ||
	    !same_name(core, xdpb_type_name(core->local, local), target->name_off))
		return false;
	if (btf_is_any_enum(local))
		return enumerators_match(core, local, target);
	if (btf_is_int(local))
		return local->size == target->size &&
		       ((btf_int_encoding(local) ^ btf_int_encoding(target)) & BTF_INT_SIGNED) == 0;
	if (btf_is_array(local))
		return btf_array(local)->nelems == btf_array(target)->nelems &&
		       xdpb_core_types_match(core, btf_array(local)->type, btf_array(target)->type);
	for (uint32_t i = 0; btf_is_composite(local) && i < btf_vlen(local); i++)
		if (!has_matching_member(core, &btf_members(local)[i], target))
			return false;
	return btf_is_composite(local);
}
