/* fj_mpi_scan(), by reduce-then-scan: each rank scans from the combined partials of the lower
 * ranks. */
#include "algos/mpi/partial.h"

static void scan_locally(fj_collective *collective, fj_partials partials, fj_array in, fj_array out)
{
    fj_op op = partials.op;
    fj_opts opts = fj_get_local_opts(collective, collective->flags);
    partials.count = (size_t)collective->rank;
    bool has_carry = false;
    for (size_t rank = 0; rank < partials.count; rank++)
        has_carry |= partials.entries[rank].count != 0;
    if (!has_carry || fj_view_get_count(&out) == 0) {
        collective->status = fj_scan(in, op, out, &opts);
        return;
    }

    /* A carry that overflows out.type is also an output that does, on this rank or a lower one. */
    fj_type carry_type = op != FJ_SUM && op != FJ_PRODUCT ? in.type
                         : fj_type_is_float(out.type)     ? FJ_F64
                                                          : out.type;
    fj_array carry = fj_array_of(&(fj_element){}, 1, carry_type);
    fj_combine_partials(collective, partials, carry);
    if (!collective->status)
        collective->status = fj_scan_from(in, op, carry, out, &opts);
}

int fj_mpi_scan(fj_array in, fj_op op, fj_array out, MPI_Comm comm, const fj_opts *opts)
{
    FJ_SCOPED_COLLECTIVE collective;
    fj_collective_begin(&collective, "fj_mpi_scan", comm, opts,
                        FJ_ANY_ORDER | FJ_SKIP_NAN | FJ_WRAP | FJ_EXCLUSIVE);
    fj_hash_argument(&collective, out.type);
    if (!collective.status)
        collective.status = fj_check_scan_(collective.name, in, op, out, opts);
    /* No rank needs the partial of the last one. */
    bool is_last = collective.rank == collective.rank_count - 1;
    fj_partials partials;
    if (fj_gather_partials(&collective, is_last ? fj_array_of(nullptr, 0, in.type) : in, op,
                           &partials))
        scan_locally(&collective, partials, in, out);
    return fj_allreduce_status(&collective);
}
