/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The locks behind bpf_spin_lock() and BPF_F_LOCK.
 *
 * A program could overwrite the word in its value, so that word is never used: its address picks
 * a lock from a table. Values share locks, so a thread must hold at most one, and must not write
 * to a map while it does.
 */
#ifndef XDPB_MAP_LOCK_H
#define XDPB_MAP_LOCK_H

/* `field` is the address of the value's struct bpf_spin_lock. */
void xdpb_value_lock(const void *field);
void xdpb_value_unlock(const void *field);

#endif
