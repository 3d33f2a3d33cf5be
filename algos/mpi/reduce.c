/* fj_mpi_reduce(), and the combination of partials. Every rank combines them in rank order, so the
 * bits do not depend on the order of MPI's own reductions. */
#include "algos/mpi/partial.h"

static fj_scalar sum_floats(fj_collective *collective, const fj_partials *partials,
                            size_t rank_count, uint64_t divisor, fj_type result_type)
{
    double sum = 0;
    collective->status = fj_reduce(FJ_FIELD(partials->entries, partials->count, value), FJ_SUM,
                                   FJ_SCALAR(&sum), nullptr);
    bool has_nan = false;
    for (size_t i = 0; i < partials->count; i++)
        has_nan |= isnan(partials->entries[i].value);
    if ((isfinite(sum) && !(collective->flags & FJ_EXACT)) || has_nan || !partials->exact_totals)
        return fj_make_float(sum / (double)divisor);
    fj_exact_sum exact = {};
    for (size_t rank = 0; rank < rank_count; rank++)
        fj_exact_sum_merge(&exact, &partials->exact_totals[rank].sum);
    return fj_make_float(fj_exact_sum_round(&exact, divisor, result_type));
}

/* The integer nearest to `estimate` that is congruent to `low_bits` modulo 2^64. */
static fj_i128 reconstruct_integer(double estimate, uint64_t low_bits)
{
    return (fj_i128)llround((estimate - (double)low_bits) * 0x1p-64) * ((fj_i128)1 << 64) +
           low_bits;
}

static fj_i128 sum_integers(const fj_partials *partials)
{
    fj_i128 sum = 0;
    for (size_t i = 0; i < partials->count; i++)
        sum += reconstruct_integer(partials->entries[i].value, partials->entries[i].integer);
    return sum;
}

static fj_scalar average_integers(fj_i128 sum, uint64_t count, unsigned flags, fj_type result_type)
{
    if (!(flags & FJ_EXACT))
        return fj_make_float((double)sum / (double)count);
    fj_exact_sum exact = {};
    fj_exact_sum_add_integer(&exact, sum);
    return fj_make_float(fj_exact_sum_round(&exact, count, result_type));
}

static fj_scalar combine_products(const fj_partials *partials, fj_type result_type)
{
    enum { MAX_EXPONENT = 4096 };
    fj_partial product = {.value = 1, .integer = 1};
    for (size_t i = 0; i < partials->count; i++) {
        fj_multiply_partials(&product, &partials->entries[i]);
        product.integer *= partials->entries[i].integer;
    }
    double value = ldexp(product.value,
                         (int)FJ_MAX_OF(FJ_MIN_OF(product.exponent, MAX_EXPONENT), -MAX_EXPONENT));
    if (!fj_type_is_float(result_type))
        return fj_make_integer(
            reconstruct_integer(fmin(fmax(value, -0x1p66), 0x1p66), product.integer));
    /* Integers have no negative zero. */
    return fj_make_float(fj_type_is_float(partials->input_type) ? value : value + 0.0);
}

/* The mean of entry `index` relative to that of the first, multiplied by 2^exponent. */
static double get_shifted_mean(const fj_partials *partials, size_t index, int exponent)
{
    const fj_partial *entry = &partials->entries[index];
    return ldexp(entry->value, exponent) - ldexp(partials->entries->value, exponent) +
           ldexp(entry->mean_error, exponent);
}

/* The law of total variance, on values multiplied by 2^exponent. */
static double combine_variances(const fj_partials *partials, double element_count, int exponent)
{
    double mean = 0, square_sum = 0;
    for (size_t i = 0; i < partials->count; i++)
        mean += get_shifted_mean(partials, i, exponent) *
                ((double)partials->entries[i].count / element_count);
    for (size_t i = 0; i < partials->count; i++) {
        const fj_partial *entry = &partials->entries[i];
        double deviation = get_shifted_mean(partials, i, exponent) - mean;
        double variance = ldexp(entry->variance, (int)entry->exponent + 2 * exponent);
        square_sum += (double)entry->count * (variance + deviation * deviation);
    }
    return ldexp(square_sum / (element_count - (partials->op == FJ_VAR_SAMPLE)), -2 * exponent);
}

/* Makes indices global, drops the entries without elements, and returns the element count. */
static uint64_t compact_partials(fj_partials *partials)
{
    uint64_t offset = 0, element_count = 0;
    size_t kept_count = 0;
    for (size_t rank = 0; rank < partials->count; rank++) {
        fj_partial entry = partials->entries[rank];
        if (partials->op == FJ_ARGMIN || partials->op == FJ_ARGMAX)
            entry.integer += offset;
        offset += entry.length;
        element_count += entry.count;
        if (entry.count != 0)
            partials->entries[kept_count++] = entry;
    }
    partials->count = kept_count;
    return element_count;
}

static void store_result(fj_collective *collective, fj_scalar value, fj_array result)
{
    if (!collective->status && !fj_store_scalar(result.data, result.type, value) &&
        !(collective->flags & FJ_WRAP))
        fj_collective_fail(collective, FJ_EOVERFLOW, "the result is outside the range of type %s",
                           fj_type_name(result.type));
}

void fj_combine_partials(fj_collective *collective, fj_partials partials, fj_array result)
{
    const fj_opts *opts = FJ_OPTS(.flags = collective->flags & FJ_WRAP);
    size_t rank_count = partials.count, index = 0;
    uint64_t element_count = compact_partials(&partials);
    fj_partial *entries = partials.entries;
    fj_array elements =
        fj_array_strided(&entries->element, partials.count, partials.input_type, sizeof *entries);
    if (element_count <= (partials.op == FJ_VAR_SAMPLE)) {
        collective->status = fj_reduce(elements, partials.op, result, opts);
        return;
    }

    fj_scalar value = {};
    uint64_t divisor = partials.op == FJ_MEAN ? element_count : 1;
    switch (partials.op) {
    case FJ_SUM:
    case FJ_MEAN:
        if (fj_type_is_float(partials.input_type))
            value = sum_floats(collective, &partials, rank_count, divisor, result.type);
        else if (divisor == 1)
            value = fj_make_integer(sum_integers(&partials));
        else
            value =
                average_integers(sum_integers(&partials), divisor, collective->flags, result.type);
        break;
    case FJ_PRODUCT:
        value = combine_products(&partials, result.type);
        break;
    case FJ_VAR_POP:
    case FJ_VAR_SAMPLE:
        value = fj_make_float(combine_variances(&partials, (double)element_count, 0));
        if (!isfinite(value.f64))
            value.f64 = combine_variances(&partials, (double)element_count, FJ_DEVIATION_EXPONENT);
        break;
    case FJ_ARGMIN:
    case FJ_ARGMAX:
        collective->status = fj_reduce(elements, partials.op, FJ_SCALAR(&index), nullptr);
        value = fj_make_integer(entries[index].integer);
        break;
    case FJ_COUNT_NONZERO:
        collective->status =
            fj_reduce(FJ_FIELD(entries, partials.count, integer), FJ_SUM, result, opts);
        return;
    case FJ_MIN:
    case FJ_MAX:
    case FJ_AND:
    case FJ_OR:
    case FJ_XOR:
        collective->status = fj_reduce(elements, partials.op, result, opts);
        return;
    }
    store_result(collective, value, result);
}

static void check_arguments(fj_collective *collective, fj_array values, fj_op op, fj_array result)
{
    if (!fj_collective_check_view(collective, "values", values, false) ||
        !fj_collective_check_view(collective, "result", result, true))
        return;
    if (fj_view_get_count(&result) != 1) {
        fj_collective_fail(collective, FJ_EINVAL, "result has %zu elements, but must have 1",
                           fj_view_get_count(&result));
        return;
    }
    /* Reducing two zeros fails only if `op` does not support these types or FJ_EXACT. */
    fj_element zero = {}, discarded;
    collective->status = fj_reduce(fj_array_strided(&zero, 2, values.type, 0), op,
                                   fj_array_of(&discarded, 1, result.type),
                                   FJ_OPTS(.flags = collective->flags & FJ_EXACT));
}

int fj_mpi_reduce(fj_array values, fj_op op, fj_array result, MPI_Comm comm, const fj_opts *opts)
{
    FJ_SCOPED_COLLECTIVE collective;
    fj_collective_begin(&collective, "fj_mpi_reduce", comm, opts,
                        FJ_ANY_ORDER | FJ_SKIP_NAN | FJ_WRAP | FJ_EXACT);
    fj_hash_argument(&collective, result.type);
    check_arguments(&collective, values, op, result);
    fj_partials partials;
    if (fj_gather_partials(&collective, values, op, &partials))
        fj_combine_partials(&collective, partials, result);
    return fj_allreduce_status(&collective);
}
