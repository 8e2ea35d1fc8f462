/* SPDX-License-Identifier: BSD-3-Clause */
/* Tunes a trial's program for its capture, and leaves the maps as they are. */
#ifndef XDPBURST_APP_TRIAL_TUNING_H
#define XDPBURST_APP_TRIAL_TUNING_H

#include "trial.h"

/* The branches are counted in a child process, so call it before this one starts the EAL. */
enum status tuning_apply(const struct trial *trial, bool *is_tuned);

#endif
