/* Reads a block of input through the binning and remapping stages. */
#include "algos/histogram/binning/source.h"

#include "algos/common/block_io.h"

typedef struct slot_counts {
    fj_outside outside;
    uint64_t masked_count;
    fj_outside table_outside[FJ_MAX_BATCH_SIZE]; /* only the entries in use are allocated */
} slot_counts;

/* Returns nullptr outside a parallel job. */
static slot_counts *get_slot_counts(const fj_bin_source *source)
{
    return source->slot_outside.accumulators ? fj_combinable_get_local(&source->slot_outside)
                                             : nullptr;
}

void fj_add_masked_count(fj_bin_source *source, uint64_t count)
{
    slot_counts *slot = get_slot_counts(source);
    *(slot ? &slot->masked_count : &source->masked_count) += count;
}

/* A masked element becomes bin 0 of the first table, and is not counted as outside. */
static void apply_mask(fj_bin_source *source, size_t begin, size_t count, uint32_t *indices)
{
    const struct fj_mask_kernels *kernels = fj_get_mask_kernels();
    fj_mask_block buffer;
    const uint8_t *mask = fj_read_mask(source->mask, begin, count, &buffer);
    size_t masked_count = count - kernels->count_selected(mask, count);
    if (masked_count == 0)
        return;
    kernels->replace_masked(indices, mask, count, source->table_count > 1 ? FJ_SENTINEL_MASKED : 0);
    fj_add_masked_count(source, masked_count);
}

static void flatten_with_y(fj_bin_source *source, size_t begin, size_t count, uint32_t *indices,
                           bool has_sentinel)
{
    uint32_t x_count = source->x_mapper->params.bin_count;
    uint32_t y_count = source->y_mapper->params.bin_count;
    fj_index_block y;
    has_sentinel |= fj_compute_bin_indices(source->y_mapper, source->y, begin, count, y.indices);
    if (!has_sentinel) {
        fj_get_remap_kernels()->flatten(indices, y.indices, count, y_count);
        return;
    }
    slot_counts *slot = get_slot_counts(source);
    fj_get_remap_kernels()->flatten_with_sentinels(indices, y.indices, count, x_count, y_count,
                                                   source->clamps, source->overflow_bin,
                                                   slot ? &slot->outside : &source->outside);
}

static void count_sentinels_per_table(const fj_bin_source *source, const uint32_t *indices,
                                      const uint8_t *table_indices, size_t count,
                                      fj_outside *table_outside)
{
    enum { BELOW, ABOVE, NOT_A_NUMBER, IN_RANGE, CATEGORY_COUNT };
    uint32_t counts[FJ_MAX_BATCH_SIZE][CATEGORY_COUNT];
    memset(counts, 0, source->table_count * sizeof *counts);
    for (size_t i = 0; i < count; i++)
        counts[table_indices[i]][FJ_MIN_OF(FJ_SENTINEL_BELOW - indices[i], IN_RANGE)]++;
    for (size_t table = 0; table < source->table_count; table++) {
        const uint32_t *row = counts[table];
        fj_add_outside(&table_outside[table],
                       &(fj_outside){row[BELOW], row[ABOVE], row[NOT_A_NUMBER]});
    }
}

static void remap_sentinels(fj_bin_source *source, uint32_t *indices, const uint8_t *table_indices,
                            size_t count)
{
    slot_counts *slot = get_slot_counts(source);
    if (table_indices && source->table_outside)
        count_sentinels_per_table(source, indices, table_indices, count,
                                  slot ? slot->table_outside : source->table_outside);
    /* In a batch, add_table_offsets() replaces the remaining sentinels. */
    uint32_t overflow_bin = table_indices ? FJ_SENTINEL_NAN : source->overflow_bin;
    fj_sentinel_bins replacements = {overflow_bin, overflow_bin, overflow_bin};
    if (source->clamps)
        replacements = (fj_sentinel_bins){0, source->x_mapper->params.bin_count - 1, overflow_bin};
    fj_get_remap_kernels()->remap_sentinels(indices, count, replacements,
                                            slot ? &slot->outside : &source->outside);
}

void fj_read_bin_indices(fj_bin_source *source, size_t begin, size_t count, uint32_t *indices)
{
    bool has_sentinel = fj_compute_bin_indices(source->x_mapper, source->x, begin, count, indices);
    if (source->y_mapper) {
        flatten_with_y(source, begin, count, indices, has_sentinel);
        return;
    }
    if (source->mask)
        apply_mask(source, begin, count, indices);
    const uint8_t *table_indices =
        source->table_count > 1 ? source->table_indices + begin % source->table_period : nullptr;
    if (has_sentinel)
        remap_sentinels(source, indices, table_indices, count);
    if (table_indices)
        fj_get_remap_kernels()->add_table_offsets(indices, table_indices, count,
                                                  source->x_mapper->params.bin_count);
}

void fj_read_split_block(fj_bin_source *source, const fj_binning_params *params, const char *values,
                         size_t slice_distance, uint32_t *indices)
{
    bool has_sentinel = false;
    for (size_t slice = 0; slice < FJ_SLICE_COUNT; slice++)
        has_sentinel |=
            source->x_mapper->kernel(params, values + slice * slice_distance, FJ_SLICE_LENGTH,
                                     indices + slice * FJ_SLICE_LENGTH);
    if (has_sentinel)
        remap_sentinels(source, indices, nullptr, FJ_BIN_BLOCK_LENGTH);
}

static void read_order_keys(const fj_payload *payload, size_t begin, size_t count, uint64_t *keys)
{
    fj_type type = fj_get_kernel_type(payload->values.type);
    fj_value_block buffer;
    fj_get_element_kernels(type)->to_order_keys(
        fj_read_block_unaligned(&payload->values, begin, count, type, &buffer), count,
        &payload->key_policy, keys);
}

const void *fj_read_payload(const fj_bin_source *source, size_t begin, size_t count,
                            uint32_t *indices, fj_value_block *buffer)
{
    const fj_payload *payload = source->payload;
    if (payload->format == FJ_PAYLOAD_I64)
        return fj_read_block(&payload->values, begin, count, FJ_I64, buffer);
    if (payload->format == FJ_PAYLOAD_F64 || payload->skips_nan) {
        const double *values = fj_read_block(&payload->values, begin, count, FJ_F64, buffer);
        if (payload->skips_nan)
            fj_get_remap_kernels()->remap_nans(indices, values, count, source->overflow_bin);
        if (payload->format == FJ_PAYLOAD_F64)
            return values;
    }
    read_order_keys(payload, begin, count, buffer->u64);
    return buffer;
}

/* Zero for a non-contiguous view, which is left to the hardware prefetcher. */
static size_t get_prefetch_stride(const fj_array *view)
{
    return fj_view_is_contiguous(view) ? (size_t)view->stride : 0;
}

static inline fj_prefetch_cursor make_cursor(const fj_bin_source *source, size_t index)
{
    const fj_array *first = source->x;
    const fj_array *second = source->payload ? &source->payload->values
                             : source->y     ? source->y
                                             : first;
    size_t first_stride = get_prefetch_stride(first), second_stride = get_prefetch_stride(second);
    return (fj_prefetch_cursor){(uintptr_t)first->data + index * first_stride,
                                (uintptr_t)second->data + index * second_stride,
                                FJ_STREAM_COUNT * first_stride, FJ_STREAM_COUNT * second_stride};
}

fj_prefetch_cursor fj_get_prefetch_cursor(const fj_bin_source *source, size_t begin)
{
    return make_cursor(source, begin + FJ_BIN_BLOCK_LENGTH * 3 / 2);
}

fj_prefetch_cursor fj_get_counting_cursor(const fj_bin_source *source, size_t begin)
{
    enum { DISTANCE = 2 * FJ_BIN_PREFETCH_DISTANCE }; /* in bytes */
    size_t size = fj_get_type_size(source->x->type);
    if (source->y || size < sizeof(uint32_t))
        return fj_get_prefetch_cursor(source, begin);
    return make_cursor(source, begin + (DISTANCE >> __builtin_ctzll(size)));
}

static float estimate_binning_ns(const fj_bin_mapper *mapper, const fj_array *values)
{
    if (!mapper->kernel)
        return 5;
    float gather_ns = fj_view_is_contiguous(values) ? 0 : 0.3F;
    return gather_ns + (mapper->params.edges ? 1 : 0.02F * (float)fj_get_type_size(values->type));
}

/* A Fibonacci hash of the properties that determine the cost of an element. */
static uint16_t get_site_variant(const fj_bin_source *source)
{
    uint64_t key = (uintptr_t)source->x_mapper->kernel;
    if (source->y_mapper)
        key = key * 31 + (uintptr_t)source->y_mapper->kernel;
    key = key * FJ_TYPE_LIMIT + source->x->type;
    key = key * 2 + fj_view_is_contiguous(source->x);
    key = key * 2 + (source->mask != nullptr);
    key = key * 32 + (uint64_t)__builtin_clz(source->bin_count | 1);
    return (uint16_t)(key * UINT64_C(0x9e3779b97f4a7c15) >> 48);
}

fj_job fj_make_source_job(const fj_bin_source *source, fj_range_fn leaf, void *ctx)
{
    float cost_ns =
        estimate_binning_ns(source->x_mapper, source->x) + (source->bin_count > 256 ? 0.3F : 0.08F);
    if (source->y_mapper)
        cost_ns += estimate_binning_ns(source->y_mapper, source->y);
    if (source->payload)
        cost_ns += 0.4F;
    return (fj_job){.end = source->length,
                    .leaf = leaf,
                    .ctx = ctx,
                    .block = FJ_BIN_BLOCK_LENGTH,
                    .progress = source->progress,
                    .cost_ns = cost_ns,
                    .site_variant = get_site_variant(source)};
}

static void merge_outside(void *result, const void *accumulator)
{
    fj_bin_source *source = result;
    const slot_counts *slot = accumulator;
    fj_add_outside(&source->outside, &slot->outside);
    source->masked_count += slot->masked_count;
    for (size_t table = 0; source->table_outside && table < source->table_count; table++)
        fj_add_outside(&source->table_outside[table], &slot->table_outside[table]);
}

int fj_run_source_job(fj_call *call, fj_bin_source *source, fj_job *job)
{
    if (job->thread_count == 1)
        return fj_run(call, job);
    slot_counts zeros;
    size_t size = offsetof(slot_counts, table_outside) +
                  (source->table_outside ? source->table_count : 0) * sizeof(fj_outside);
    memset(&zeros, 0, size);
    FJ_SMALL_BUFFER(buffer, sizeof zeros + FJ_CACHE_LINE);
    fj_combinable_init_or_serialize(&source->slot_outside, &buffer, call, job, &zeros, size);
    int status = fj_run(call, job);
    fj_combinable_merge(&source->slot_outside, source, merge_outside);
    source->slot_outside.accumulators = nullptr;
    return status;
}
