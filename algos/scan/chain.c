/* The regions of a built-in scan as blocks of a decoupled look-back. */
#include <string.h>

#include "algos/scan/plan.h"

/* A floating-point sum has one total for each strip. */
size_t fj_scan_get_totals_size(const fj_scan_plan *plan, size_t segment_count, size_t length)
{
    return segment_count * (plan->is_rounded
                                ? sizeof(double) * fj_div_up(length, FJ_SCAN_STRIP_LENGTH)
                                : plan->kernels->carry_size);
}

static void compute_totals(const fj_scan_plan *plan, const fj_scan_region *region, void *totals)
{
    memset(totals, 0, fj_scan_get_totals_size(plan, region->segment_count, region->length));
    fj_scan_reduce_region(plan, region, totals);
}

/* ---- In place, a lock keeps a late block's owner from overwriting it during the fallback ---- */

typedef struct fj_input_lock {
    fj_sequencer release_count;
    _Atomic uint64_t word; /* release_count * KEY_LIMIT, plus the key of the locked block or 0 */
} input_lock;

enum { KEY_LIMIT = 1 << 16 };

static uint64_t get_lock_key(size_t block)
{
    return block % (KEY_LIMIT - 1) + 1;
}

/* Returns false if another thread holds the lock, or the block's owner has resumed. */
static bool compute_totals_locked(const fj_scan_plan *plan, const fj_scan_region *region,
                                  const fj_look_back *table, size_t block, void *totals)
{
    input_lock *lock = plan->input_lock;
    uint64_t release_count = atomic_load(&lock->word) / KEY_LIMIT, word = release_count * KEY_LIMIT;
    /* This exchange and test pair with the owner's publication and its load in wait_for_reader():
     * one side sees the other. */
    if (!atomic_compare_exchange_strong(&lock->word, &word, word + get_lock_key(block)))
        return false;
    bool is_intact = !fj_has_block_published(table, block, FJ_BLOCK_HAS_TOTAL);
    if (is_intact)
        compute_totals(plan, region, totals);
    fj_advance_turn(&lock->release_count, release_count + 1);
    atomic_store(&lock->word, word + KEY_LIMIT);
    return is_intact;
}

static int wait_for_reader(const fj_scan_plan *plan, size_t block)
{
    input_lock *lock = plan->input_lock;
    uint64_t word = atomic_load(&lock->word);
    if (word % KEY_LIMIT == get_lock_key(block))
        return fj_wait_for_turn(plan->call, &lock->release_count, word / KEY_LIMIT + 1);
    fj_annotate_acquire(&lock->release_count);
    return FJ_OK;
}

/* ---- Blocks ---- */

bool fj_scan_add_totals(const fj_scan_plan *plan, const fj_scan_region *region,
                        const fj_look_back *table, size_t block, void *carries, const void *totals)
{
    fj_scan_state recomputed;
    if (!totals && !plan->is_in_place)
        compute_totals(plan, region, &recomputed);
    else if (!totals && !compute_totals_locked(plan, region, table, block, &recomputed))
        return false;
    return plan->kernels->propagate(&plan->mode, carries, totals ? totals : &recomputed,
                                    region->segment_count, region->length);
}

static void *store_prefix(const fj_scan_plan *plan, const fj_scan_region *region, fj_scan_link link,
                          const fj_scan_state *carries)
{
    return memcpy(fj_get_block_prefix(link.table, link.block), carries,
                  region->segment_count * plan->kernels->carry_size);
}

static int scan_and_publish(const fj_scan_plan *plan, const fj_scan_region *region,
                            fj_scan_link link, fj_scan_state *carries)
{
    int status = fj_scan_run_region(plan, region, carries, FJ_SCAN_PREFETCH_DISTANCE);
    if (!status) {
        store_prefix(plan, region, link, carries);
        fj_publish_block(link.table, link.block, FJ_BLOCK_HAS_PREFIX);
    }
    return status;
}

int fj_scan_begin_chain(const fj_scan_plan *plan, const fj_scan_region *region, fj_scan_link link,
                        fj_scan_state *carries)
{
    fj_scan_init_carries(plan, region, carries);
    return scan_and_publish(plan, region, link, carries);
}

int fj_scan_link_region(const fj_scan_plan *plan, const fj_scan_region *region, fj_scan_link link,
                        fj_scan_state *carries, bool *is_pending)
{
    bool has_successor = region->offset + region->length < plan->segment_length;
    void *totals = fj_get_block_total(link.table, link.block);
    if (has_successor)
        compute_totals(plan, region, totals);
    if (link.block == link.head_block) {
        fj_scan_init_carries(plan, region, carries);
    } else {
        if (has_successor)
            fj_publish_block(link.table, link.block, FJ_BLOCK_HAS_TOTAL);
        int status = fj_look_back_for_carry(link.table, link.head_block + 1, link.block, carries);
        if (status || (plan->is_in_place && (status = wait_for_reader(plan, link.block))))
            return status;
    }
    if (has_successor) {
        if (!plan->kernels->propagate(&plan->mode, store_prefix(plan, region, link, carries),
                                      totals, region->segment_count, region->length))
            return scan_and_publish(plan, region, link, carries);
        fj_publish_block(link.table, link.block, FJ_BLOCK_HAS_PREFIX);
    }
    *is_pending = true;
    return FJ_OK;
}

/* Each leaf is one block, because the totals of a leaf's later blocks would be late. */
bool fj_scan_try_chained_job(fj_scan_plan *plan, fj_look_back *table, fj_job job,
                             size_t segment_count, size_t block_length, int *status)
{
    enum { STACK_TABLE_BYTES = 4096 };
    table->call = plan->call;
    table->carry_size =
        fj_div_up(segment_count * plan->kernels->carry_size, sizeof(fj_u128)) * sizeof(fj_u128);
    table->total_size = fj_scan_get_totals_size(plan, segment_count, block_length);
    table->has_fallback = true;
    FJ_SMALL_BUFFER(buffer, STACK_TABLE_BYTES);
    if (!fj_look_back_allocate(table, &buffer, job.end, job.thread_count))
        return false;
    job.block = job.grain = 1;
    input_lock lock = {};
    plan->input_lock = &lock;
    *status = fj_look_back_run(table, job);
    plan->input_lock = nullptr;
    return true;
}
