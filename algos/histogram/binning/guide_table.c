/* Builds a guide table, as in Chen and Asau's indexed search. The kernel that later maps values to
 * entries also maps the edges, so the table is correct for any monotonic rounding in that kernel.
 */
#include "algos/histogram/binning/guide_table.h"

#include <math.h>
#include <stdlib.h>

enum { MAX_ENTRIES_PER_BIN = 8, MAX_ENTRY_COUNT = 1 << 20 };

/* Approximates the kernel's transform for a logarithmic table: the order key, scaled to [1, 2). */
static double scale_order_key(double value)
{
    return 1.5 + (double)fj_f64_to_order_key(value, fj_make_key_policy(0, 64)) * 0x1p-64;
}

/* A table whose entries span the inner edges, since the outer two may be infinite. */
static fj_guide_table make_table(const fj_binning_params *params, uint32_t entry_count,
                                 bool is_logarithmic)
{
    double first = params->edges[1], last = params->edges[params->bin_count - 1];
    if (is_logarithmic) {
        first = scale_order_key(first);
        last = scale_order_key(last);
    }
    double scale = (entry_count - 1) / (last - first);
    return (fj_guide_table){.entry_count = entry_count,
                            .is_logarithmic = is_logarithmic,
                            .origin = first,
                            .scale = isfinite(scale) ? scale : 0};
}

/* Sets table->search_length. Also stores the number of inner edges of each nonempty entry in
 * edge_counts, unless that is nullptr. */
static void count_edges_per_entry(const fj_binning_params *params, fj_guide_table *table,
                                  uint32_t *edge_counts)
{
    fj_binning_params candidate = {.guide_table = *table};
    fj_index_block entries;
    uint32_t entry = 0, run_length = 0, max_run_length = 0;
    for (size_t offset = 1; offset < params->bin_count; offset += FJ_BIN_BLOCK_LENGTH) {
        size_t count = FJ_MIN_OF(params->bin_count - offset, FJ_BIN_BLOCK_LENGTH);
        fj_get_binning_kernels()->guide_entries(&candidate, params->edges + offset, count,
                                                entries.indices);
        for (size_t i = 0; i < count; i++) {
            run_length = (run_length & -(uint32_t)(entries.indices[i] == entry)) + 1;
            entry = entries.indices[i];
            max_run_length = FJ_MAX_OF(max_run_length, run_length);
            if (edge_counts)
                edge_counts[entry] = run_length;
        }
    }
    table->search_length = FJ_MAX_OF(max_run_length + 1, FJ_MIN_SEARCH_LENGTH);
}

static fj_guide_table choose_table(const fj_binning_params *params, size_t entry_count)
{
    fj_guide_table linear = make_table(params, (uint32_t)entry_count, false);
    count_edges_per_entry(params, &linear, nullptr);
    if (linear.search_length == FJ_MIN_SEARCH_LENGTH)
        return linear;
    fj_guide_table logarithmic = make_table(params, (uint32_t)entry_count, true);
    count_edges_per_entry(params, &logarithmic, nullptr);
    return logarithmic.search_length < linear.search_length ? logarithmic : linear;
}

void *fj_build_guide_table(fj_binning_params *params, size_t value_count)
{
    size_t bin_count = params->bin_count;
    params->guide_table = (fj_guide_table){.search_length = params->bin_count};
    if (value_count < 2 * bin_count + 64)
        return nullptr;
    size_t max_entry_count = FJ_MIN_OF(value_count / 2, MAX_ENTRY_COUNT);
    fj_guide_table table = choose_table(params, FJ_MIN_OF(2 * bin_count, max_entry_count));
    if (table.search_length > FJ_MIN_SEARCH_LENGTH && max_entry_count > 4 * bin_count)
        table = choose_table(params,
                             FJ_MIN_OF(MAX_ENTRIES_PER_BIN * bin_count + 2048, max_entry_count));
    uint32_t *first_bins = calloc(table.entry_count, sizeof *first_bins);
    if (!first_bins)
        return nullptr;
    /* An exclusive scan of the edge counts, limited so that every search stays within the edges. */
    count_edges_per_entry(params, &table, first_bins);
    for (uint32_t entry = 0, prefix_sum = 0; entry < table.entry_count; entry++) {
        uint32_t edge_count = first_bins[entry];
        first_bins[entry] = FJ_MIN_OF(prefix_sum, params->bin_count - table.search_length);
        prefix_sum += edge_count;
    }
    table.first_bins = first_bins;
    params->guide_table = table;
    return first_bins;
}
