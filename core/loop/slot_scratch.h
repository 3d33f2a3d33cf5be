/* The memory of fj_opts::scratch_size: one allocation for each slot that takes part in a call. */
#ifndef FJ_LOOP_SLOT_SCRATCH_H
#define FJ_LOOP_SLOT_SCRATCH_H

#include "core/engine.h"

/* On the caller: hides an outer call's scratch, and selects that of slot 0 if the call has any. */
int fj_begin_slot_scratch(fj_call *call);
void fj_end_slot_scratch(fj_call *call);

/* Selects the scratch of `slot` for this thread, which allocates it and so touches it first.
 * Returns false if the allocation fails. */
bool fj_select_slot_scratch(fj_call *call, unsigned slot);

/* Sets fj_last_error() for that, and returns FJ_ENOMEM. */
int fj_fail_slot_scratch(const fj_call *call);

#endif
