/* The histogram entry points: argument checks, and the reporting of values in no bin. */
#include <inttypes.h>
#include <stdckdint.h>

#include "algos/common/overlap.h"
#include "algos/histogram/accumulate/count.h"
#include "algos/histogram/accumulate/sum_by_key.h"
#include "algos/histogram/tables.h"

enum {
    COMMON_FLAGS = FJ_ACCUMULATE | FJ_CLAMP | FJ_DROP_OUTSIDE | FJ_SKIP_NAN | FJ_ANY_ORDER,
    AXIS_FLAGS = FJ_PER_ROW | FJ_PER_COLUMN,
};

typedef struct coordinate {
    const char *name, *bins_name;
    const fj_array *values;
    const fj_bins *bins;
} coordinate;

typedef struct histogram_args {
    size_t dimension_count;
    coordinate coordinates[2];
    const fj_array *weights; /* or nullptr */
    void *table;             /* uint64_t counts, or with weights double sums */
    void *outside;           /* fj_outside, or in two dimensions uint64_t; may be nullptr */
    const fj_array *mask;    /* or nullptr */
} histogram_args;

static size_t get_table_count(const fj_call *call, const histogram_args *args)
{
    const fj_array *values = args->coordinates[0].values;
    if (!(call->flags & AXIS_FLAGS))
        return 1;
    return call->flags & FJ_PER_ROW ? values->rows : values->columns;
}

static size_t get_bin_count(const histogram_args *args)
{
    return args->coordinates[0].bins->count *
           (args->dimension_count == 2 ? args->coordinates[1].bins->count : 1);
}

static int check_mask(fj_call *call, const fj_array *mask, const fj_array *values)
{
    int status = fj_view_check(call, "mask", mask, FJ_INPUT);
    if (status)
        return status;
    if (fj_type_is_float(mask->type))
        return fj_call_fail(call, FJ_EINVAL, "mask must have an integer type, not %s",
                            fj_type_name(mask->type));
    if (!(call->flags & FJ_PER_COLUMN))
        return fj_check_equal_counts(call, "values", values, "mask", mask);
    size_t count = fj_view_get_count(mask);
    if (count != fj_view_get_count(values) && count != values->rows)
        return fj_call_fail(call, FJ_EINVAL,
                            "mask has %zu elements, but must have one for each of the %zu values "
                            "or for each of their %zu rows",
                            count, fj_view_get_count(values), values->rows);
    return FJ_OK;
}

/* Also initializes the geometry of each mapper. */
static inline int check_inputs(fj_call *call, const histogram_args *args, fj_bin_mapper *mappers)
{
    const coordinate *x = &args->coordinates[0];
    int status = FJ_OK;
    for (size_t i = 0; i < args->dimension_count; i++) {
        const coordinate *input = &args->coordinates[i];
        if ((status = fj_view_check(call, input->name, input->values, FJ_INPUT)) ||
            (status =
                 fj_check_equal_counts(call, x->name, x->values, input->name, input->values)) ||
            (status = fj_check_bins(call, input->bins_name, input->bins, input->values->type,
                                    &mappers[i].geometry)))
            return status;
    }
    if (args->weights &&
        ((status = fj_view_check(call, "weights", args->weights, FJ_INPUT)) ||
         (status = fj_check_equal_counts(call, x->name, x->values, "weights", args->weights))))
        return status;
    if (args->mask && (status = check_mask(call, args->mask, x->values)))
        return status;
    return args->dimension_count == 2
               ? fj_check_bin_count(call, "x_bins.count * y_bins.count", get_bin_count(args))
               : FJ_OK;
}

[[gnu::always_inline]] static inline int check_disjoint_from_inputs(fj_call *call,
                                                                    const histogram_args *args,
                                                                    const char *name,
                                                                    const fj_array *output)
{
    int status = FJ_OK;
    for (size_t i = 0; i < args->dimension_count && !status; i++) {
        const coordinate *input = &args->coordinates[i];
        fj_array values = fj_view_flatten(*input->values); /* one row has a faster test */
        status = fj_check_no_overlap(call, name, output, input->name, &values);
        if (!status && input->bins->kind == FJ_BINS_EDGES) {
            fj_array edges = FJ_ARRAY(input->bins->edges, input->bins->count + 1);
            status = fj_check_no_overlap(call, name, output, "the edges", &edges);
        }
    }
    if (!status && args->weights)
        status = fj_check_no_overlap(call, name, output, "weights", args->weights);
    if (!status && args->mask)
        status = fj_check_no_overlap(call, name, output, "mask", args->mask);
    return status;
}

[[gnu::always_inline]] static inline int check_outputs(fj_call *call, const histogram_args *args)
{
    const char *name = args->weights ? "sums" : "counts";
    size_t table_count = get_table_count(call, args), bin_count = get_bin_count(args), max_size;
    if (ckd_mul(&max_size, table_count,
                FJ_MAX_OF(bin_count * sizeof(uint64_t), sizeof(fj_outside))) ||
        max_size > PTRDIFF_MAX)
        return fj_call_fail(call, FJ_EINVAL, "%s: %zu tables of %zu bins exceed PTRDIFF_MAX bytes",
                            name, table_count, bin_count);
    if (!args->table && table_count != 0)
        return fj_call_fail(call, FJ_EINVAL, "%s is NULL", name);
    fj_array table = FJ_BYTES(args->table, table_count * bin_count * sizeof(uint64_t));
    int status = check_disjoint_from_inputs(call, args, name, &table);
    if (status || !args->outside)
        return status;
    size_t outside_size = args->dimension_count == 2 ? sizeof(uint64_t) : sizeof(fj_outside);
    fj_array outside = FJ_BYTES(args->outside, table_count * outside_size);
    status = check_disjoint_from_inputs(call, args, "outside", &outside);
    return status ? status : fj_check_no_overlap(call, "outside", &outside, name, &table);
}

static inline void store_outside(const fj_call *call, const histogram_args *args,
                                 const fj_outside *counts)
{
    bool accumulates = call->flags & FJ_ACCUMULATE;
    if (args->dimension_count == 2) {
        uint64_t *point_count = args->outside;
        *point_count = (accumulates ? *point_count : 0) + counts->above + counts->nan;
    } else if (accumulates) {
        fj_add_outside(args->outside, counts);
    } else {
        *(fj_outside *)args->outside = *counts;
    }
}

static inline int fill_single_table(fj_call *call, const histogram_args *args,
                                    const fj_bin_mapper *mappers, const fj_mask *mask,
                                    fj_outside *outside)
{
    bool is_2d = args->dimension_count == 2;
    fj_array x = fj_view_flatten(*args->coordinates[0].values), y;
    if (is_2d)
        y = fj_view_flatten(*args->coordinates[1].values);
    fj_bin_source source = {.x_mapper = &mappers[0],
                            .y_mapper = is_2d ? &mappers[1] : nullptr,
                            .x = &x,
                            .y = is_2d ? &y : nullptr,
                            .mask = mask,
                            .length = fj_view_get_count(&x),
                            .bin_count = (uint32_t)get_bin_count(args),
                            .clamps = call->flags & FJ_CLAMP,
                            .table_count = 1};
    int status;
    if (args->weights) {
        fj_payload weights = {.values = fj_view_flatten(*args->weights),
                              .format = FJ_PAYLOAD_F64,
                              .skips_nan = (call->flags & FJ_SKIP_NAN) &&
                                           fj_type_is_float(args->weights->type)};
        source.payload = &weights;
        source.overflow_bin = source.bin_count;
        fj_array sums = {args->table, 1, source.bin_count, sizeof(double), 0, FJ_F64};
        status = fj_sum_by_key(call, &source, &sums);
    } else {
        status = fj_count_bins(call, &source, args->table);
    }
    *outside = source.outside;
    if (!status && args->outside)
        store_outside(call, args, outside);
    return status;
}

/* FJ_ERANGE if the flags do not permit the values that were in no bin. */
static int check_outside(fj_call *call, const histogram_args *args, fj_outside counts)
{
    bool has_out_of_range = (counts.below || counts.above) && !(call->flags & FJ_CLAMP);
    bool has_nan = counts.nan && !(call->flags & FJ_SKIP_NAN);
    if (!(has_out_of_range || has_nan) || (call->flags & FJ_DROP_OUTSIDE))
        return FJ_OK;
    if (args->dimension_count == 2)
        return fj_call_fail(call, FJ_ERANGE,
                            "outside is NULL, but %" PRIu64
                            " points are outside the bins and %" PRIu64 " have a NaN",
                            counts.above, counts.nan);
    return fj_call_fail(call, FJ_ERANGE,
                        "outside is NULL, but %" PRIu64 " values are below the bins, %" PRIu64
                        " above and %" PRIu64 " NaN",
                        counts.below, counts.above, counts.nan);
}

/* Inlined, so that each entry point checks only the arguments that it has. */
[[gnu::always_inline]] static inline int run_histogram(const char *name, const histogram_args *args,
                                                       const fj_opts *opts, unsigned allowed_flags)
{
    FJ_SCOPED_CALL call;
    int status = fj_call_begin(&call, name, opts, allowed_flags);
    if (status)
        return status;
    fj_call_use_standard_fp_control(&call);
    fj_bin_mapper mappers[2];
    if ((status = check_inputs(&call, args, mappers)) || (status = check_outputs(&call, args)))
        return status;

    const fj_array *values = args->coordinates[0].values;
    for (size_t i = 0; i < args->dimension_count; i++)
        fj_bin_mapper_init(&mappers[i], args->coordinates[i].values->type,
                           fj_view_get_count(values));
    fj_mask mask_storage;
    const fj_mask *mask = nullptr;
    if (args->mask && fj_view_get_count(values) != 0) {
        mask_storage = fj_make_mask(args->mask, values);
        mask = &mask_storage;
    }
    fj_outside outside = {};
    bool has_axis = call.flags & allowed_flags & AXIS_FLAGS;
    size_t max_short_length = has_axis ? FJ_BIN_BLOCK_LENGTH : FJ_MIN_PRIVATIZED_LENGTH - 1;
    if (args->dimension_count == 1 && !args->weights && !mask &&
        fj_view_get_count(values) - 1 < max_short_length)
        status =
            fj_count_short_tables(&call, mappers, values, args->table, args->outside, &outside);
    else if (has_axis)
        status =
            fj_count_tables(&call, mappers, *values, mask, args->table, args->outside, &outside);
    else
        status = fill_single_table(&call, args, mappers, mask, &outside);
    for (size_t i = 0; i < args->dimension_count; i++)
        fj_bin_mapper_release(&mappers[i]);
    if (!status && !args->outside && (outside.below | outside.above | outside.nan))
        status = check_outside(&call, args, outside);
    return fj_call_end(&call, status);
}

int fj_histogram(fj_array values, fj_bins bins, uint64_t *counts, fj_outside *outside,
                 const fj_opts *opts)
{
    histogram_args args = {1, {{"values", "bins", &values, &bins}}, nullptr, counts, outside};
    return run_histogram("fj_histogram", &args, opts, COMMON_FLAGS | AXIS_FLAGS);
}

int fj_histogram_masked(fj_array values, fj_array mask, fj_bins bins, uint64_t *counts,
                        fj_outside *outside, const fj_opts *opts)
{
    histogram_args args = {1,    {{"values", "bins", &values, &bins}}, nullptr, counts, outside,
                           &mask};
    return run_histogram("fj_histogram_masked", &args, opts, COMMON_FLAGS | AXIS_FLAGS);
}

int fj_histogram_weighted(fj_array values, fj_array weights, fj_bins bins, double *sums,
                          fj_outside *outside, const fj_opts *opts)
{
    histogram_args args = {1, {{"values", "bins", &values, &bins}}, &weights, sums, outside};
    return run_histogram("fj_histogram_weighted", &args, opts, COMMON_FLAGS | FJ_EXACT);
}

int fj_histogram_2d(fj_array x, fj_array y, fj_bins x_bins, fj_bins y_bins, uint64_t *counts,
                    uint64_t *outside, const fj_opts *opts)
{
    histogram_args args = {
        2, {{"x", "x_bins", &x, &x_bins}, {"y", "y_bins", &y, &y_bins}}, nullptr, counts, outside};
    return run_histogram("fj_histogram_2d", &args, opts, COMMON_FLAGS);
}

int fj_histogram_2d_weighted(fj_array x, fj_array y, fj_array weights, fj_bins x_bins,
                             fj_bins y_bins, double *sums, uint64_t *outside, const fj_opts *opts)
{
    histogram_args args = {
        2, {{"x", "x_bins", &x, &x_bins}, {"y", "y_bins", &y, &y_bins}}, &weights, sums, outside};
    return run_histogram("fj_histogram_2d_weighted", &args, opts, COMMON_FLAGS | FJ_EXACT);
}
