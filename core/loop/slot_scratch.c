/* Lazily allocated per-slot scratch, like oneTBB's enumerable_thread_specific. */
#include "core/loop/slot_scratch.h"

#include <stdlib.h>
#include <string.h>

struct fj_scratch_table {
    unsigned slot_count;
    void *by_slot[];
};

void *fj_get_scratch(void)
{
    return fj_current_scratch;
}

bool fj_select_slot_scratch(fj_call *call, unsigned slot)
{
    if (!call->state.has_switched_scratch || !call->scratch_table)
        return true;
    size_t size = call->opts->scratch_size;
    void **scratch = &call->scratch_table->by_slot[slot];
    /* Whole cache lines, so that a neighboring allocation cannot cause false sharing. */
    if (!*scratch &&
        (*scratch = fj_allocate_scratch(fj_div_up(size, FJ_CACHE_LINE), FJ_CACHE_LINE)))
        memset(*scratch, 0, size);
    fj_current_scratch = *scratch;
    return *scratch;
}

int fj_begin_slot_scratch(fj_call *call)
{
    call->state.has_switched_scratch = true;
    call->outer_scratch = fj_current_scratch;
    call->scratch_table = nullptr;
    fj_current_scratch = nullptr;
    if (call->opts->scratch_size == 0)
        return FJ_OK;
    unsigned slot_count = fj_slot_count(call->opts);
    call->scratch_table = calloc(1, sizeof *call->scratch_table + slot_count * sizeof(void *));
    if (call->scratch_table)
        call->scratch_table->slot_count = slot_count;
    return call->scratch_table && fj_select_slot_scratch(call, 0) ? FJ_OK
                                                                  : fj_fail_slot_scratch(call);
}

int fj_fail_slot_scratch(const fj_call *call)
{
    return fj_fail(FJ_ENOMEM, call->name, "cannot allocate opts->scratch_size (%zu) bytes",
                   call->opts->scratch_size);
}

void fj_end_slot_scratch(fj_call *call)
{
    fj_current_scratch = call->outer_scratch;
    struct fj_scratch_table *table = call->scratch_table;
    for (unsigned slot = 0; table && slot < table->slot_count; slot++)
        if (table->by_slot[slot])
            fj_free_scratch(table->by_slot[slot]);
    free(table);
}
