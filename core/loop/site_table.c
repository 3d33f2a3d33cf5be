/* Linear probing with eviction, and the statistics that fj_tuner_sites() reports. */
#include "core/loop/site_table.h"

#include <fj/stats.h>

#include <inttypes.h>

#include "core/base/text.h"

enum { MAX_PROBE_LENGTH = 8 };

fj_site fj_sites[FJ_SITE_COUNT];

/* Separate from the estimates, which every call reads and few write. */
static struct site_counters {
    _Atomic(const char *) name;
    _Atomic size_t leaf_length;
    _Atomic uint64_t serial_call_count, parallel_call_count;
} counters_by_site[FJ_SITE_COUNT];

fj_site *fj_insert_site(uintptr_t key, unsigned home_index)
{
    for (unsigned offset = 0; offset < MAX_PROBE_LENGTH; offset++) {
        fj_site *site = &fj_sites[(home_index + offset) % FJ_SITE_COUNT];
        uintptr_t stored_key = atomic_load_explicit(&site->key, memory_order_relaxed);
        if (stored_key == 0 &&
            atomic_compare_exchange_strong_explicit(&site->key, &stored_key, key,
                                                    memory_order_relaxed, memory_order_relaxed))
            return site;
        if (stored_key == key)
            return site;
    }
    unsigned index = (home_index + key / 16 % MAX_PROBE_LENGTH) % FJ_SITE_COUNT;
    atomic_store_explicit(&fj_sites[index].estimate, (fj_estimate){}, memory_order_relaxed);
    atomic_store_explicit(&fj_sites[index].key, key, memory_order_relaxed);
    atomic_store_explicit(&counters_by_site[index].leaf_length, 0, memory_order_relaxed);
    atomic_store_explicit(&counters_by_site[index].serial_call_count, 0, memory_order_relaxed);
    atomic_store_explicit(&counters_by_site[index].parallel_call_count, 0, memory_order_relaxed);
    return &fj_sites[index];
}

void fj_update_site(fj_site *site, const fj_site_report *report)
{
    fj_estimate stored = fj_load_estimate(site), updated = stored;
    /* Helpers may have taken all of a short loop, and only its caller measures it. */
    if (report->element_count != 0)
        updated = fj_update_estimate(report->previous_estimate, report->element_count,
                                     report->duration_ns);
    if (updated.element_ns != stored.element_ns ||
        updated.outlier_window != stored.outlier_window ||
        updated.was_underestimated != stored.was_underestimated)
        atomic_store_explicit(&site->estimate, updated, memory_order_relaxed);

    struct site_counters *counters = &counters_by_site[site - fj_sites];
    atomic_store_explicit(&counters->name, report->name, memory_order_relaxed);
    if (report->leaf_length != 0)
        atomic_store_explicit(&counters->leaf_length, report->leaf_length, memory_order_relaxed);
    atomic_fetch_add_explicit(report->leaf_length ? &counters->parallel_call_count
                                                  : &counters->serial_call_count,
                              report->call_count, memory_order_relaxed);
}

static bool read_site(size_t index, fj_site_stats *stats)
{
    const struct site_counters *counters = &counters_by_site[index];
    *stats = (fj_site_stats){.address =
                                 fj_sites[index].key & ((UINT64_C(1) << FJ_SITE_ADDRESS_BITS) - 1)};
    if (stats->address == 0 || !(stats->name = counters->name))
        return false;
    stats->index_ns = fj_load_estimate(&fj_sites[index]).element_ns;
    stats->leaf_length = counters->leaf_length;
    stats->leaf_ns = stats->index_ns * (double)stats->leaf_length;
    stats->inline_calls = counters->serial_call_count;
    stats->calls = stats->inline_calls + counters->parallel_call_count;
    return true;
}

size_t fj_tuner_sites(fj_site_stats *sites, size_t capacity)
{
    size_t count = 0;
    fj_site_stats stats;
    for (size_t index = 0; index < FJ_SITE_COUNT; index++)
        if (read_site(index, &stats) && count++ < capacity && sites)
            sites[count - 1] = stats;
    return count;
}

int fj_tuner_format(char *text, size_t size)
{
    fj_text out = fj_text_begin(text, size);
    fj_site_stats site;
    for (size_t index = 0; index < FJ_SITE_COUNT; index++)
        if (read_site(index, &site))
            fj_text_add(&out,
                        "%s at 0x%" PRIxPTR ": %.3g ns an index, leaves of %zu (%.3g us), %" PRIu64
                        " calls, %" PRIu64 " inline\n",
                        site.name, site.address, site.index_ns, site.leaf_length,
                        site.leaf_ns / 1000, site.calls, site.inline_calls);
    return (int)out.length;
}
