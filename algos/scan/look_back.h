/* Decoupled look-back (Merrill and Garland), for a single-pass scan in an ordered job.
 *
 * Each block publishes its total without waiting, and later its inclusive prefix. A block's carry
 * is the nearest earlier prefix, plus the totals between. Those are added from left to right, so
 * the carry has the bits of a serial scan wherever the nearest prefix is, and a thread waits only
 * for totals: never for a chain of other waiting threads. */
#ifndef FJ_SCAN_LOOK_BACK_H
#define FJ_SCAN_LOOK_BACK_H

#include "algos/common/small_buffer.h"

typedef struct fj_look_back {
    fj_call *call;
    void *carry;                   /* of block first_block */
    size_t carry_size, total_size; /* in bytes; values are aligned as their sizes are, up to 64 */

    /* Adds the total of `block` to `carry`. `ctx` is the job's. Returns false if the total does not
     * determine the prefix, which the block's owner must then publish. */
    bool (*add_total)(void *ctx, size_t block, void *carry, const void *total);
    /* Decoupled fallback (Smith, Levien and Owens): if a total is late, because its owner has been
     * descheduled, add_total() gets nullptr and reduces the block itself. */
    bool has_fallback;

    /* The rest is private. The descriptors are reused in each round of `capacity` blocks. */
    void *ctx;
    fj_sequencer *states;
    char *values;
    size_t value_stride, capacity;
    size_t round_begin, first_block;
} fj_look_back;

enum { FJ_BLOCK_HAS_TOTAL = 1, FJ_BLOCK_HAS_PREFIX };

/* Allocates the descriptors, at most 256 KB for each thread. Returns false if that fails. */
bool fj_look_back_allocate(fj_look_back *table, fj_small_buffer *buffer, size_t block_count,
                           unsigned thread_count);

/* As fj_run(). Block i is indices job.begin + i * job.block and up, and job.block is not 0. */
int fj_look_back_run(fj_look_back *table, fj_job job);

static inline void *fj_get_block_prefix(const fj_look_back *table, size_t block)
{
    return table->values + (block - table->round_begin) * table->value_stride;
}

static inline void *fj_get_block_total(const fj_look_back *table, size_t block)
{
    return (char *)fj_get_block_prefix(table, block) + table->carry_size;
}

/* Every block publishes its total, unless it begins a chain, or no later block is in its chain.
 * Then the last block of each leaf must publish its prefix, if a later block is in its chain. */
static inline void fj_publish_block(const fj_look_back *table, size_t block, size_t state)
{
    fj_advance_turn(&table->states[block - table->round_begin], state);
}

bool fj_has_block_published(const fj_look_back *table, size_t block, size_t state);

/* Returns nonzero if the call stopped first. */
int fj_wait_for_block(const fj_look_back *table, size_t block, size_t state);

/* Computes the carry of `block`. `chain_begin` is 0, or else follows the block that begins its
 * chain, and so has a prefix but no total. Returns nonzero if the call stopped first. */
int fj_look_back_for_carry(const fj_look_back *table, size_t chain_begin, size_t block,
                           void *carry);

/* Whether this leaf runs alone and after all earlier ones. It may then advance table->carry itself
 * instead of publishing anything, and call fj_skip_blocks(). */
static inline bool fj_is_serial_leaf(void)
{
    return !fj_current_participant;
}

/* fj_advance_turn(), without its fence in a serial leaf. */
static inline void fj_end_leaf_turn(fj_sequencer *sequencer, size_t turn)
{
    if (fj_is_serial_leaf())
        /* Relaxed: no other thread is in the job yet. */
        atomic_store_explicit(&sequencer->turn, turn, memory_order_relaxed);
    else
        fj_advance_turn(sequencer, turn);
}

static inline void fj_skip_blocks(fj_look_back *table, size_t end_block)
{
    table->first_block = end_block;
}

#endif
