/* Chooses a binning kernel and computes its constants, with a scalar fallback for computed edges
 * that are too many to tabulate. */
#include "algos/histogram/binning/bin_mapper.h"

#include <math.h>
#include <stdlib.h>

#include "algos/common/block_io.h"
#include "algos/common/convert.h"
#include "algos/histogram/binning/guide_table.h"

enum { MAX_TABULATED_BINS = 1 << 18 };

static fj_small_modulus make_small_modulus(uint32_t modulus, bool is_signed)
{
    constexpr uint32_t SIGN_BIT_16 = 0x8000;
    uint32_t scale = 0x10000 % modulus, reciprocal = UINT32_MAX / modulus + 1;
    /* xor_mask leaves a signed upper half unchanged, so its bias is a multiple of the modulus. */
    uint32_t upper_bias = SIGN_BIT_16 * scale;
    if (is_signed)
        upper_bias += modulus - upper_bias % modulus;
    return (fj_small_modulus){.xor_mask = is_signed ? SIGN_BIT_16 : SIGN_BIT_16 * 0x10001,
                              .upper_half_scale = scale,
                              .reciprocal = reciprocal,
                              .bias = (SIGN_BIT_16 + upper_bias) * reciprocal + 0xffff};
}

static void choose_integer_kernel(fj_bin_mapper *mapper, fj_type type)
{
    const struct fj_binning_kernels *kernels = fj_get_binning_kernels();
    fj_binning_params *params = &mapper->params;
    uint32_t bin_count = params->bin_count;
    bool is_64_bit = fj_get_type_size(type) == 8;
    params->is_signed = fj_type_is_signed_integer(type);
    mapper->kernel_type = fj_get_type_size(type) < 4 ? FJ_I32 : type;
    if (mapper->geometry.bins.kind == FJ_BINS_INDEX) {
        mapper->kernel = is_64_bit ? kernels->index64 : kernels->index32;
    } else if ((bin_count & (bin_count - 1)) == 0) {
        mapper->kernel = is_64_bit ? kernels->mask64 : kernels->mask32;
    } else if (!is_64_bit && bin_count < FJ_SMALL_MODULUS_LIMIT) {
        params->small_modulus = make_small_modulus(bin_count, params->is_signed);
        mapper->kernel = kernels->small_modulo32;
    } else {
        params->reciprocal = UINT64_MAX / bin_count;
        params->upper_half_scale = (uint32_t)(0 - (params->reciprocal >> 32) * bin_count);
        params->negative_bias =
            params->is_signed ? (uint32_t)((params->reciprocal >> 33) + 1) * bin_count : 0;
        mapper->kernel = is_64_bit ? kernels->modulo64 : kernels->modulo32;
    }
}

/* Returns nullptr if value_count does not amortize the table, or if its allocation fails. */
static const double *tabulate_edges(fj_bin_mapper *mapper, size_t value_count)
{
    const fj_bins *bins = &mapper->geometry.bins;
    if (bins->kind == FJ_BINS_EDGES)
        return bins->edges;
    if (bins->count > MAX_TABULATED_BINS || value_count < 8 * bins->count + 16)
        return nullptr;
    double *edges = mapper->edge_storage = malloc((bins->count + 1) * sizeof *edges);
    for (size_t i = 0; edges && i <= bins->count; i++)
        edges[i] = fj_compute_edge(&mapper->geometry, i);
    return edges;
}

static bool is_small_integer(double value)
{
    return fabs(value) < 0x1p52 && value == (double)(int64_t)value;
}

static void enable_estimate(fj_binning_params *params, const fj_bin_geometry *geometry,
                            fj_type type)
{
    /* Adding the margin moves the uncertain interval around an edge to just above that edge. */
    double margin = 2 * geometry->max_error + 0x1p-30;
    params->offset = 0x1.8p20 + margin - geometry->low * params->scale;
    /* Integers often lie on integer edges. Adding 0.5 keeps their bins and avoids the margin. */
    if (!fj_type_is_float(type) && is_small_integer(geometry->low) &&
        is_small_integer(geometry->step))
        params->offset += params->scale / 2;
    if (params->bin_count < 1 << 19 && margin < 0x1p-10)
        params->error_margin = (uint32_t)(margin * 0x1p33) + 1;
}

static void choose_float_kernel(fj_bin_mapper *mapper, fj_type type, size_t value_count)
{
    const struct fj_binning_kernels *kernels = fj_get_binning_kernels();
    const fj_bin_geometry *geometry = &mapper->geometry;
    fj_binning_params *params = &mapper->params;
    params->low = geometry->low;
    params->high = geometry->high;
    mapper->kernel_type = FJ_F64;
    if (geometry->bins.kind == FJ_BINS_UNIFORM && fj_has_bounded_error(geometry)) {
        params->step = geometry->step;
        params->scale = 1 / geometry->step;
        params->error_margin = UINT32_MAX;
        if (value_count >= FJ_ESTIMATE_BATCH_LENGTH)
            enable_estimate(params, geometry, type);
        if (fj_get_kernel_type(type) == FJ_F32)
            mapper->kernel_type = FJ_F32;
        mapper->kernel =
            mapper->kernel_type == FJ_F32 ? kernels->uniform_f32 : kernels->uniform_f64;
        return;
    }
    params->edges = tabulate_edges(mapper, value_count);
    if (!params->edges) {
        mapper->kernel = nullptr;
    } else if (params->bin_count <= FJ_MAX_LINEAR_SEARCH_BINS) {
        mapper->kernel = kernels->linear_search;
    } else {
        mapper->kernel = kernels->binary_search;
        mapper->guide_table_storage = fj_build_guide_table(params, value_count);
    }
}

void fj_bin_mapper_init(fj_bin_mapper *mapper, fj_type type, size_t value_count)
{
    fj_bins_kind kind = mapper->geometry.bins.kind;
    /* The other fields stay uninitialized, because clearing them is measurable in a small call. */
    mapper->params.bin_count = (uint32_t)mapper->geometry.bins.count;
    mapper->params.prefetch_distance = FJ_BIN_PREFETCH_DISTANCE;
    mapper->params.edges = nullptr;
    mapper->edge_storage = mapper->guide_table_storage = nullptr;
    if (kind == FJ_BINS_INDEX || kind == FJ_BINS_MODULO)
        choose_integer_kernel(mapper, type);
    else
        choose_float_kernel(mapper, type, value_count);
}

void fj_index_mapper_init(fj_bin_mapper *mapper, fj_type type, size_t bin_count)
{
    mapper->geometry.bins.kind = FJ_BINS_INDEX;
    mapper->geometry.bins.count = bin_count;
    fj_bin_mapper_init(mapper, type, 0);
}

void fj_bin_mapper_release(fj_bin_mapper *mapper)
{
    if (mapper->edge_storage || mapper->guide_table_storage) {
        free(mapper->edge_storage);
        free(mapper->guide_table_storage);
    }
}

static uint32_t search_computed_edges(const fj_bin_geometry *geometry, double value)
{
    size_t first = 0, last = geometry->bins.count - 1;
    while (first < last) {
        size_t middle = last - (last - first) / 2;
        if (value >= fj_compute_edge(geometry, middle))
            first = middle;
        else
            last = middle - 1;
    }
    return (uint32_t)first;
}

/* The logarithm determines the bin, unless it is within the error margin of an edge. */
static uint32_t compute_log_bin(const fj_bin_geometry *geometry, double value, double scale)
{
    double coordinate = (log(value) * M_LOG10E - geometry->origin) * scale;
    double margin = 2 * geometry->max_error;
    int64_t lower = (int64_t)(coordinate - margin), upper = (int64_t)(coordinate + margin);
    if (FJ_LIKELY(lower == upper) || upper >= (int64_t)geometry->bins.count)
        return (uint32_t)FJ_MIN_OF((size_t)lower, geometry->bins.count - 1);
    return (uint32_t)(upper - (value < fj_compute_edge(geometry, (size_t)upper)));
}

static bool compute_indices_scalar(const fj_bin_geometry *geometry, const char *values,
                                   size_t count, uint32_t *indices)
{
    bool uses_logarithm = geometry->bins.kind == FJ_BINS_LOG && fj_has_bounded_error(geometry);
    bool has_sentinel = false;
    double scale = 1 / geometry->step;
    for (size_t i = 0; i < count; i++) {
        double value;
        memcpy(&value, values + i * sizeof value, sizeof value);
        if (value >= geometry->low && value <= geometry->high) {
            indices[i] = uses_logarithm ? compute_log_bin(geometry, value, scale)
                                        : search_computed_edges(geometry, value);
        } else {
            indices[i] = isnan(value)            ? FJ_SENTINEL_NAN
                         : value < geometry->low ? FJ_SENTINEL_BELOW
                                                 : FJ_SENTINEL_ABOVE;
            has_sentinel = true;
        }
    }
    return has_sentinel;
}

static bool map_narrow_indices(const fj_bin_mapper *mapper, const fj_array *values, size_t begin,
                               size_t count, uint32_t *indices, fj_value_block *buffer)
{
    const void *block = fj_read_block_unaligned(values, begin, count, values->type, buffer);
    return !fj_get_element_kernels(values->type)
                ->widen_indices(block, count, mapper->params.bin_count, indices) &&
           mapper->kernel(&mapper->params, indices, count, indices);
}

static void convert_block(const fj_bin_mapper *mapper, const fj_array *values, size_t begin,
                          size_t count, fj_value_block *block)
{
    size_t size = fj_get_type_size(values->type);
    if (size < 8 && fj_view_is_contiguous(values)) {
        /* The block reader's dispatch is measurable in a small call. */
        fj_get_conversion_kernels(values->type)
            ->widen_to[mapper->kernel_type](fj_view_get_address(values, begin), count, block);
        return;
    }
    if (size < 8) {
        fj_copy_block(values, begin, count, mapper->kernel_type, block);
        return;
    }
    fj_value_block buffer;
    fj_get_element_kernels(values->type)
        ->to_comparable_f64(fj_read_block_unaligned(values, begin, count, values->type, &buffer),
                            count, mapper->geometry.high, block->f64);
}

bool fj_compute_bin_indices(const fj_bin_mapper *mapper, const fj_array *values, size_t begin,
                            size_t count, uint32_t *indices)
{
    fj_value_block buffer;
    const void *block = &buffer;
    if (values->type == mapper->kernel_type) {
        block = fj_read_block_unaligned(values, begin, count, values->type, &buffer);
    } else {
        /* The kernel's own prefetches would follow `buffer`, not the input. */
        size_t size = count * fj_get_type_size(values->type);
        if (values->columns > FJ_BIN_BLOCK_LENGTH)
            fj_prefetch_block(values, begin, count, FJ_MAX_OF(size, FJ_BIN_PREFETCH_DISTANCE));
        if (mapper->geometry.bins.kind == FJ_BINS_INDEX)
            return map_narrow_indices(mapper, values, begin, count, indices, &buffer);
        convert_block(mapper, values, begin, count, &buffer);
    }
    return mapper->kernel ? mapper->kernel(&mapper->params, block, count, indices)
                          : compute_indices_scalar(&mapper->geometry, block, count, indices);
}
