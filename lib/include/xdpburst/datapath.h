/* SPDX-License-Identifier: BSD-3-Clause */
#ifndef XDPBURST_DATAPATH_H
#define XDPBURST_DATAPATH_H

#include "base.h"

#endif
