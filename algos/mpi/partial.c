/* Computes and gathers the ranks' partials. A partial is normally the result of a public reduction.
 * Where rounding that result to a double loses what the global result needs, a second, scalar pass
 * recovers it. */
#include "algos/mpi/partial.h"

#include <fj/mpi_support.h>

#include <float.h>

static int reduce_locally(fj_collective *collective, fj_array values, fj_op op, fj_array result)
{
    fj_opts opts = fj_get_local_opts(collective, collective->flags & (FJ_SKIP_NAN | FJ_WRAP));
    return fj_reduce(values, op, result, &opts);
}

static int describe_locally(fj_collective *collective, fj_array values, fj_summary *summary)
{
    fj_opts opts = fj_get_local_opts(collective, 0);
    return fj_describe(values, summary, &opts);
}

/* ---- Sums and products ---- */

void fj_multiply_partials(fj_partial *product, const fj_partial *factor)
{
    int factor_exponent = 0, product_exponent = 0;
    product->value =
        frexp(product->value * frexp(factor->value, &factor_exponent), &product_exponent);
    if (isfinite(product->value))
        product->exponent += factor->exponent + factor_exponent + product_exponent;
}

static int fold_product(void *product, size_t begin, size_t end, void *values)
{
    for (size_t i = begin; i < end; i++) {
        double factor = fj_scalar_to_f64(fj_load_element(values, i));
        if (!isnan(factor))
            fj_multiply_partials(product, &(fj_partial){.value = factor});
    }
    return FJ_OK;
}

static void merge_products(void *left, const void *right, [[maybe_unused]] void *ctx)
{
    fj_multiply_partials(left, right);
}

/* A local product may overflow or underflow although the global one does not. */
static int compute_scaled_product(fj_collective *collective, fj_array values, fj_partial *partial)
{
    static const fj_partial one = {.value = 1};
    static const fj_reducer reducer = {
        .size = sizeof one, .identity = &one, .fold = fold_product, .combine = merge_products};
    fj_opts opts = fj_get_local_opts(collective, 0);
    fj_partial product = one;
    int status = fj_reduce_with(0, partial->length, &reducer, &values, &product, &opts);
    partial->value = product.value;
    partial->exponent = product.exponent;
    return status;
}

/* An integer sum or product is represented by its rounded value and its low 64 bits. */
static int compute_sum_or_product(fj_collective *collective, fj_array values, fj_op op,
                                  fj_partial *partial)
{
    int status = reduce_locally(collective, values, op, FJ_SCALAR(&partial->value));
    if (!status && !fj_type_is_float(values.type)) {
        fj_opts opts = fj_get_local_opts(collective, FJ_WRAP);
        if (fabs(partial->value) < 0x1p53)
            partial->integer = (uint64_t)(int64_t)partial->value;
        else
            status = fj_reduce(values, op, FJ_SCALAR(&partial->integer), &opts);
    }
    if (status || op == FJ_SUM || isnormal(partial->value) || isnan(partial->value))
        return status;
    return compute_scaled_product(collective, values, partial);
}

static bool may_sum_overflow(const fj_partials *partials)
{
    bool is_sum = partials->op == FJ_SUM || partials->op == FJ_MEAN;
    for (size_t rank = 0; is_sum && partials->input_type == FJ_F64 && rank < partials->count;
         rank++)
        if (fabs(partials->entries[rank].value) > DBL_MAX / 2 / (double)partials->count)
            return true;
    return false;
}

/* NaNs are always skipped: without FJ_SKIP_NAN, the rank's fj_partial reports them. */
static void sum_exactly(fj_collective *collective, fj_array values, fj_exact_total *total)
{
    fj_opts opts = fj_get_local_opts(collective, 0);
    if (!collective->status)
        collective->status = fj_sum_exactly_(collective->name, values, total, &opts);
}

/* ---- Variances ---- */

typedef struct deviation_pass {
    fj_array values;
    double mean;
} deviation_pass;

/* A long double holds a 64-bit integer exactly, and its exponent range prevents overflow. */
static long double get_deviation(const deviation_pass *pass, size_t index)
{
    fj_scalar value = fj_load_element(&pass->values, index);
    if (!value.is_float)
        return (long double)value.integer - pass->mean;
    return isnan(value.f64) ? 0 : (long double)value.f64 - pass->mean;
}

static double sum_deviations(size_t begin, size_t end, void *pass)
{
    long double sum = 0;
    for (size_t i = begin; i < end; i++)
        sum += get_deviation(pass, i);
    return (double)sum;
}

static double sum_scaled_squares(size_t begin, size_t end, void *pass)
{
    long double sum = 0;
    for (size_t i = begin; i < end; i++) {
        long double deviation = get_deviation(pass, i);
        sum += deviation * deviation;
    }
    return (double)ldexpl(sum, 2 * FJ_DEVIATION_EXPONENT);
}

/* Sets `*mean` to the mean of the terms that `sum_terms` adds. */
static int average_deviations(fj_collective *collective, fj_array values, const fj_partial *partial,
                              double (*sum_terms)(size_t begin, size_t end, void *pass),
                              double *mean)
{
    fj_opts opts = fj_get_local_opts(collective, 0);
    int status = fj_sum_with(0, partial->length, sum_terms,
                             &(deviation_pass){values, partial->value}, mean, &opts);
    *mean /= (double)partial->count;
    return status;
}

static int compute_variance(fj_collective *collective, fj_array values, fj_partial *partial)
{
    fj_summary summary;
    int status = describe_locally(collective, values, &summary);
    if (status && status != FJ_EEMPTY)
        return status;
    bool is_nan = summary.nans != 0 && !(collective->flags & FJ_SKIP_NAN);
    partial->count = is_nan ? partial->length : summary.count;
    partial->value = is_nan ? NAN : summary.mean;
    partial->variance = summary.variance;
    status = FJ_OK;
    if (isfinite(partial->value) && !isfinite(summary.variance)) {
        partial->exponent = -2 * (int64_t)FJ_DEVIATION_EXPONENT;
        status =
            average_deviations(collective, values, partial, sum_scaled_squares, &partial->variance);
    }
    /* The rounding error of a large mean would distort the variance between the ranks. */
    double deviation = ldexp(sqrt(partial->variance), (int)partial->exponent / 2);
    if (status || !(fabs(partial->value) > 1024 * deviation))
        return status;
    status = average_deviations(collective, values, partial, sum_deviations, &partial->mean_error);
    if (!isfinite(partial->mean_error))
        partial->mean_error = 0;
    /* The scaled squares are about the rounded mean, unlike those of fj_describe(). */
    double scaled_error = ldexp(partial->mean_error, FJ_DEVIATION_EXPONENT);
    if (partial->exponent != 0)
        partial->variance -= scaled_error * scaled_error;
    return status;
}

/* ---- All operations ---- */

static int compute_partial(fj_collective *collective, fj_array values, fj_op op,
                           fj_partial *partial)
{
    int status = FJ_OK;
    switch (op) {
    case FJ_SUM:
    case FJ_PRODUCT:
        return compute_sum_or_product(collective, values, op, partial);
    case FJ_MEAN:
        if (fj_type_is_float(values.type) && (collective->flags & FJ_SKIP_NAN)) {
            fj_summary summary = {};
            status = describe_locally(collective, values, &summary);
            partial->count = summary.count;
        }
        return status ? status : compute_sum_or_product(collective, values, FJ_SUM, partial);
    case FJ_VAR_POP:
    case FJ_VAR_SAMPLE:
        return compute_variance(collective, values, partial);
    case FJ_COUNT_NONZERO:
        return reduce_locally(collective, values, op, FJ_SCALAR(&partial->integer));
    case FJ_ARGMIN:
    case FJ_ARGMAX:
        status = reduce_locally(collective, values, op, FJ_SCALAR(&partial->integer));
        if (!status)
            memcpy(&partial->element, fj_view_get_address(&values, partial->integer),
                   fj_get_type_size(values.type));
        return status;
    case FJ_MIN:
    case FJ_MAX:
    case FJ_AND:
    case FJ_OR:
    case FJ_XOR:
        break;
    }
    return reduce_locally(collective, values, op, fj_array_of(&partial->element, 1, values.type));
}

bool fj_gather_partials(fj_collective *collective, fj_array values, fj_op op, fj_partials *partials)
{
    fj_hash_argument(collective, values.type);
    fj_hash_argument(collective, op);
    fj_partial local = {.length = fj_view_get_count(&values), .count = fj_view_get_count(&values)};
    fj_exact_total total = {};
    bool is_exact =
        !collective->status && (collective->flags & FJ_EXACT) && fj_type_is_float(values.type);
    if (is_exact) {
        sum_exactly(collective, values, &total);
        if (collective->flags & FJ_SKIP_NAN)
            local.count = total.count;
        local.value = local.count == total.count ? 0 : NAN;
    } else if (!collective->status && local.length != 0) {
        int status = compute_partial(collective, values, op, &local);
        if (status == FJ_EEMPTY)
            local.count = 0;
        else
            collective->status = status;
    }
    *partials = (fj_partials){op, values.type, (size_t)collective->rank_count,
                              fj_allgather(collective, &local, sizeof local)};
    if (partials->entries && (is_exact || may_sum_overflow(partials))) {
        if (!is_exact)
            sum_exactly(collective, values, &total);
        partials->exact_totals = fj_allgather(collective, &total, sizeof total);
    }
    return !collective->status;
}
