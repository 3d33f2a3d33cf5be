/* The process's cost estimates: a lock-free hash table with one entry for each callback or kernel.
 * Every access is relaxed: a stale or inconsistent entry affects speed, never a result. */
#ifndef FJ_LOOP_SITE_TABLE_H
#define FJ_LOOP_SITE_TABLE_H

#include <stdatomic.h>

#include "core/base/macros.h"
#include "core/loop/tuner.h"

/* A key has an address in its low bits, and fj_job.site_variant above them. */
enum { FJ_SITE_BITS = 12, FJ_SITE_COUNT = 1 << FJ_SITE_BITS, FJ_SITE_ADDRESS_BITS = 48 };

typedef struct fj_site {
    _Atomic uintptr_t key;
    alignas(8) _Atomic fj_estimate estimate;
} fj_site;

extern fj_site fj_sites[FJ_SITE_COUNT];

fj_site *fj_insert_site(uintptr_t key, unsigned home_index);

/* `address` is nonzero. If the probe sequence is full, one of its entries is evicted. */
static inline fj_site *fj_find_site(uintptr_t address, uint16_t variant)
{
    uintptr_t key = address ^ (uintptr_t)variant << FJ_SITE_ADDRESS_BITS;
    unsigned index = (unsigned)(key * UINT64_C(0x9e3779b97f4a7c15) >> (64 - FJ_SITE_BITS));
    if (FJ_LIKELY(atomic_load_explicit(&fj_sites[index].key, memory_order_relaxed) == key))
        return &fj_sites[index];
    return fj_insert_site(key, index);
}

static inline unsigned fj_get_site_index(const fj_site *site)
{
    return (unsigned)(site - fj_sites);
}

static inline fj_estimate fj_load_estimate(fj_site *site)
{
    return atomic_load_explicit(&site->estimate, memory_order_relaxed);
}

/* The measurements of one job. */
typedef struct fj_site_report {
    const char *name;
    fj_estimate previous_estimate;
    double element_count;
    uint64_t duration_ns;
    unsigned call_count;
    size_t leaf_length; /* 0: it ran serially */
} fj_site_report;

void fj_update_site(fj_site *site, const fj_site_report *report);

#endif
