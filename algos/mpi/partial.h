/* Each rank's partial result of a reduction: computing, gathering and combining them. */
#ifndef FJ_MPI_PARTIAL_H
#define FJ_MPI_PARTIAL_H

#include "algos/mpi/collective.h"

/* Storage for one element of any type. */
typedef struct fj_element {
    alignas(uint64_t) char bytes[sizeof(uint64_t)];
} fj_element;

/* It is sent as bytes, so the ranks must have the same byte order. */
typedef struct fj_partial {
    uint64_t length;    /* of the local array */
    uint64_t count;     /* elements not skipped; exact for a mean or variance, else only if 0 */
    fj_element element; /* a minimum, maximum or bitwise result, in the input type */
    uint64_t integer;   /* an index, a count of nonzeros, or a sum or product modulo 2^64 */
    double value;       /* a sum, a product's mantissa, or a variance's rounded mean */
    int64_t exponent;   /* the product or `variance` is to be multiplied by 2^exponent */
    double mean_error;  /* the exact mean minus `value` */
    double variance;
} fj_partial;

/* The partials of ranks [0, count). */
typedef struct fj_partials {
    fj_op op;
    fj_type input_type;
    size_t count;
    fj_partial *entries;
    const fj_exact_total *exact_totals; /* by rank, for FJ_EXACT or if a sum may overflow */
} fj_partials;

/* A variance that overflows is computed from values that are multiplied by 2 to this power. Then no
 * sum of squares overflows, and what underflows is negligible. */
enum { FJ_DEVIATION_EXPONENT = -600 };

/* Reduces each rank's `values`, and gathers the partials on all ranks. Collective, so it must be
 * called after a local failure too. Returns false on failure. */
bool fj_gather_partials(fj_collective *collective, fj_array values, fj_op op,
                        fj_partials *partials);

/* Multiplies the mantissas and adds the exponents. */
void fj_multiply_partials(fj_partial *product, const fj_partial *factor);

/* Stores what fj_reduce() would for the concatenated arrays. Overwrites partials.entries. */
void fj_combine_partials(fj_collective *collective, fj_partials partials, fj_array result);

static inline fj_scalar fj_load_element(const fj_array *view, size_t index)
{
    return fj_load_scalar(fj_view_get_address(view, index), view->type);
}

#endif
