/* SPDX-License-Identifier: BSD-3-Clause */
/**
 * @file
 * libxdpburst: runs kernel XDP object files over bursts of DPDK mbufs.
 *
 * Open an object, fill its maps, load a program, and give it to a data path.
 */
#ifndef XDPBURST_H
#define XDPBURST_H

#include "xdpburst/base.h"
#include "xdpburst/context.h"
#include "xdpburst/control.h"
#include "xdpburst/datapath.h"
#include "xdpburst/device.h"
#include "xdpburst/map.h"
#include "xdpburst/mapfile.h"
#include "xdpburst/mirror.h"
#include "xdpburst/netfile.h"
#include "xdpburst/network.h"
#include "xdpburst/object.h"
#include "xdpburst/statefile.h"

#endif
