/* Decoupled look-back: the descriptor table and the search for a carry. */
#include "algos/scan/look_back.h"

#include <string.h>

enum {
    MAX_BYTES_PER_THREAD = 256 << 10,
    MAX_POLL_COUNT = 1 << 16, /* of one look-back; they take longer than a block does */
};

bool fj_look_back_allocate(fj_look_back *table, fj_small_buffer *buffer, size_t block_count,
                           unsigned thread_count)
{
    table->value_stride =
        fj_div_up(table->carry_size + table->total_size, FJ_CACHE_LINE) * FJ_CACHE_LINE;
    size_t descriptor_size = sizeof *table->states + table->value_stride;
    table->capacity =
        FJ_MIN_OF(block_count, (size_t)thread_count * MAX_BYTES_PER_THREAD / descriptor_size);
    /* The states come first, so that the threads that write the values fault in their pages. */
    table->states = fj_small_buffer_allocate(buffer, table->capacity, descriptor_size);
    if (!table->states)
        return false;
    table->values = (char *)(table->states + table->capacity);
    return true;
}

static fj_sequencer *get_state(const fj_look_back *table, size_t block)
{
    return &table->states[block - table->round_begin];
}

bool fj_has_block_published(const fj_look_back *table, size_t block, size_t state)
{
    /* Pairs with the store in fj_advance_turn(). */
    if (atomic_load(&get_state(table, block)->turn) < state)
        return false;
    fj_annotate_acquire(get_state(table, block));
    return true;
}

int fj_wait_for_block(const fj_look_back *table, size_t block, size_t state)
{
    return fj_wait_for_turn(table->call, get_state(table, block), state);
}

int fj_look_back_run(fj_look_back *table, fj_job job)
{
    size_t begin = job.begin, length = job.end - begin, block_count = fj_div_up(length, job.block);
    fj_progress_range progress = job.progress;
    table->ctx = job.ctx;
    job.is_ordered = true;
    job.end = begin;
    for (size_t first = 0, end; first < block_count; first = end) {
        end = FJ_MIN_OF(first + table->capacity, block_count);
        table->round_begin = table->first_block = first;
        for (size_t block = first; block < end; block++) {
            fj_sequencer *state = get_state(table, block);
            atomic_init(&state->turn, 0);
            atomic_init(&state->sleeper_count, 0);
            atomic_init(&state->wakeup_count, 0);
        }
        job.begin = job.end;
        job.end = begin + (end == block_count ? length : end * job.block);
        if (end - first != block_count)
            job.progress = fj_slice_progress(progress, (double)first / (double)block_count,
                                             (double)end / (double)block_count);
        int status = fj_run(table->call, &job);
        if (status)
            return status;
        if (fj_has_block_published(table, end - 1, FJ_BLOCK_HAS_PREFIX))
            memcpy(table->carry, fj_get_block_prefix(table, end - 1), table->carry_size);
    }
    return FJ_OK;
}

/* Sets *total to nullptr if the fallback should compute it. */
static int wait_for_total(const fj_look_back *table, size_t block, size_t *poll_count,
                          const void **total)
{
    *total = nullptr;
    while (table->has_fallback && !fj_has_block_published(table, block, FJ_BLOCK_HAS_TOTAL))
        if (++*poll_count > MAX_POLL_COUNT)
            return FJ_OK;
    *total = fj_get_block_total(table, block);
    return fj_wait_for_block(table, block, FJ_BLOCK_HAS_TOTAL);
}

static int copy_prefix(const fj_look_back *table, size_t block, void *carry)
{
    int status = fj_has_block_published(table, block, FJ_BLOCK_HAS_PREFIX)
                     ? FJ_OK
                     : fj_wait_for_block(table, block, FJ_BLOCK_HAS_PREFIX);
    if (!status)
        memcpy(carry, fj_get_block_prefix(table, block), table->carry_size);
    return status;
}

int fj_look_back_for_carry(const fj_look_back *table, size_t chain_begin, size_t block, void *carry)
{
    size_t min_index = FJ_MAX_OF(chain_begin, table->first_block), index = block;
    size_t poll_count = 0;
    const void *total;
    /* The latest total is needed anyway, and more prefixes are published meanwhile. */
    int status = block > min_index ? wait_for_total(table, block - 1, &poll_count, &total) : FJ_OK;
    if (status)
        return status;
    while (index > min_index && !fj_has_block_published(table, index - 1, FJ_BLOCK_HAS_PREFIX))
        index--;
    if (index == table->first_block)
        memcpy(carry, table->carry, table->carry_size);
    else
        status = copy_prefix(table, index - 1, carry);
    for (; index < block && !status; index++)
        if (!(status = wait_for_total(table, index, &poll_count, &total)) &&
            !table->add_total(table->ctx, index, carry, total))
            status = copy_prefix(table, index, carry);
    return status;
}
