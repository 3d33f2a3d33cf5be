/* fj_mpi_sort(), by exact splitting: each rank sorts its keys, a distributed binary search finds
 * the splitters that preserve every rank's length, one all-to-all exchanges the parts, and each
 * rank sorts again. */
#include "algos/mpi/collective.h"

/* Each array has one entry for each rank. Part r holds the keys that go to rank r. */
typedef struct distributed_sort {
    fj_collective *collective;
    fj_array sorted;                          /* this rank's keys, contiguous */
    fj_u128 *splitters;                       /* the order key of each part's first key */
    uint64_t *global_offsets, *local_offsets; /* the number of keys before each part */
    uint64_t *local_counts, *global_counts;   /* the input and output of a collective */
    MPI_Datatype *datatypes;                  /* for sending, then for receiving */
    int *datatype_counts;                     /* likewise */
    int *displacements;                       /* all zero */
} distributed_sort;

/* An integer that ascends in the order of fj_sort(). It has one bit more than a key, for NaNs. */
static fj_u128 get_order_key(const distributed_sort *sort, size_t index)
{
    fj_type type = sort->sorted.type;
    const void *address = fj_view_get_address(&sort->sorted, index);
    size_t size = fj_get_type_size(type), padding_bits = 64 - 8 * size;
    uint64_t bits = (uint64_t)fj_load_scalar(address, fj_get_unsigned_type(size)).integer;
    int64_t key = (int64_t)(bits << padding_bits);
    if (fj_type_is_float(type)) {
        if (isnan(fj_load_scalar(address, type).f64))
            return ((fj_u128)1 << 8 * size) + bits;
        key = FJ_TOTAL_ORDER_KEY(key, 64);
    }
    unsigned direction = sort->collective->flags & FJ_DESCENDING ? FJ_KEY_DESCENDING : 0;
    key = fj_integer_to_order_key(key, fj_type_is_unsigned_integer(type),
                                  fj_make_key_policy(direction | FJ_KEY_UNSIGNED, 64));
    return (uint64_t)key >> padding_bits;
}

static size_t find_lower_bound(const distributed_sort *sort, fj_u128 order_key)
{
    size_t low = 0, high = sort->sorted.columns;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (get_order_key(sort, middle) < order_key)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* Counts the keys below each splitter plus `increment`, in local_offsets and global_counts. */
static bool count_keys_below(distributed_sort *sort, fj_u128 increment)
{
    int rank_count = sort->collective->rank_count;
    for (int part = 0; part < rank_count; part++)
        sort->local_offsets[part] = find_lower_bound(sort, sort->splitters[part] + increment);
    return fj_allreduce_counts(sort->collective, sort->local_offsets, sort->global_counts,
                               rank_count);
}

/* Finds, one bit at a time, each maximal splitter with at most global_offsets keys below it. It
 * stops early once each has exactly that many. */
static bool find_splitters(distributed_sort *sort)
{
    fj_collective *collective = sort->collective;
    if (!fj_check_mpi(collective,
                      MPI_Allgather(&(uint64_t){sort->sorted.columns}, 1, MPI_UINT64_T,
                                    sort->global_counts, 1, MPI_UINT64_T, collective->comm)))
        return false;
    uint64_t offset = 0;
    for (int part = 0; part < collective->rank_count; part++) {
        sort->splitters[part] = 0;
        sort->global_offsets[part] = offset;
        offset += sort->global_counts[part];
    }
    uint64_t *below_counts = sort->local_counts;
    memset(below_counts, 0, (size_t)collective->rank_count * sizeof *below_counts);
    bool is_exact = false;
    for (fj_u128 bit = (fj_u128)1 << 8 * fj_get_type_size(sort->sorted.type); bit && !is_exact;
         bit >>= 1) {
        if (!count_keys_below(sort, bit))
            return false;
        is_exact = true;
        for (int part = 0; part < collective->rank_count; part++) {
            if (sort->global_counts[part] <= sort->global_offsets[part]) {
                sort->splitters[part] += bit;
                below_counts[part] = sort->global_counts[part];
            }
            is_exact &= below_counts[part] == sort->global_offsets[part];
        }
    }
    return true;
}

/* Sets local_offsets. Keys that equal a splitter complete the part before it, lowest rank first. */
static bool find_local_offsets(distributed_sort *sort)
{
    fj_collective *collective = sort->collective;
    if (!find_splitters(sort) || !count_keys_below(sort, 0))
        return false;
    uint64_t *tie_counts = sort->local_counts, *missing_counts = sort->global_offsets;
    for (int part = 0; part < collective->rank_count; part++) {
        tie_counts[part] =
            find_lower_bound(sort, sort->splitters[part] + 1) - sort->local_offsets[part];
        missing_counts[part] -= sort->global_counts[part];
    }
    if (!fj_check_mpi(collective, MPI_Scan(tie_counts, sort->global_counts, collective->rank_count,
                                           MPI_UINT64_T, MPI_SUM, collective->comm)))
        return false;
    for (int part = 0; part < collective->rank_count; part++) {
        uint64_t lower_rank_ties = sort->global_counts[part] - tie_counts[part];
        if (missing_counts[part] > lower_rank_ties)
            sort->local_offsets[part] +=
                FJ_MIN_OF(missing_counts[part] - lower_rank_ties, tie_counts[part]);
    }
    return true;
}

/* MPI's counts and displacements are ints, so a datatype describes each part: a number of 1 MiB
 * chunks and a remainder. An empty part keeps MPI_BYTE, with a count of 0. */
static bool create_datatypes(const distributed_sort *sort, const uint64_t *lengths,
                             MPI_Datatype *datatypes, int *datatype_counts)
{
    enum { CHUNK_BYTES = 1 << 20 };
    MPI_Datatype members[2] = {MPI_BYTE, MPI_BYTE};
    int code = MPI_Type_contiguous(CHUNK_BYTES, MPI_BYTE, &members[0]);
    size_t offset = 0;
    for (int rank = 0; rank < sort->collective->rank_count && code == MPI_SUCCESS; rank++) {
        size_t bytes = lengths[rank] * fj_get_type_size(sort->sorted.type);
        size_t remainder = bytes % CHUNK_BYTES;
        int counts[2] = {(int)(bytes / CHUNK_BYTES), (int)remainder};
        MPI_Aint offsets[2] = {(MPI_Aint)offset, (MPI_Aint)(offset + bytes - remainder)};
        datatype_counts[rank] = bytes != 0;
        if (bytes != 0 && (code = MPI_Type_create_struct(2, counts, offsets, members,
                                                         &datatypes[rank])) == MPI_SUCCESS)
            code = MPI_Type_commit(&datatypes[rank]);
        offset += bytes;
    }
    if (members[0] != MPI_BYTE)
        MPI_Type_free(&members[0]);
    return fj_check_mpi(sort->collective, code);
}

static bool exchange_keys(distributed_sort *sort, void *received)
{
    fj_collective *collective = sort->collective;
    int rank_count = collective->rank_count;
    if (!find_local_offsets(sort))
        return false;
    uint64_t *send_lengths = sort->local_counts, *receive_lengths = sort->global_counts;
    MPI_Datatype *send_types = sort->datatypes, *receive_types = send_types + rank_count;
    int *send_counts = sort->datatype_counts, *receive_counts = send_counts + rank_count;
    for (int rank = 0; rank < rank_count; rank++) {
        uint64_t end = rank + 1 < rank_count ? sort->local_offsets[rank + 1] : sort->sorted.columns;
        send_lengths[rank] = end - sort->local_offsets[rank];
        send_types[rank] = receive_types[rank] = MPI_BYTE;
        sort->displacements[rank] = 0;
    }
    bool is_ok =
        fj_check_mpi(collective, MPI_Alltoall(send_lengths, 1, MPI_UINT64_T, receive_lengths, 1,
                                              MPI_UINT64_T, collective->comm)) &&
        create_datatypes(sort, send_lengths, send_types, send_counts) &&
        create_datatypes(sort, receive_lengths, receive_types, receive_counts) &&
        fj_check_mpi(collective,
                     MPI_Alltoallw(sort->sorted.data, send_counts, sort->displacements, send_types,
                                   received, receive_counts, sort->displacements, receive_types,
                                   collective->comm));
    for (int i = 0; i < 2 * rank_count; i++)
        if (sort->datatypes[i] != MPI_BYTE)
            MPI_Type_free(&sort->datatypes[i]);
    return is_ok;
}

typedef struct key_copy {
    fj_array target, source;
} key_copy;

static int copy_keys(size_t begin, size_t end, void *ctx)
{
    const key_copy *copy = ctx;
    size_t size = fj_get_type_size(copy->target.type);
    bool is_contiguous =
        fj_view_is_contiguous(&copy->target) && fj_view_is_contiguous(&copy->source);
    size_t step = is_contiguous ? end - begin : 1;
    for (size_t i = begin; i < end; i += step)
        memcpy(fj_view_get_address(&copy->target, i), fj_view_get_address(&copy->source, i),
               step * size);
    return FJ_OK;
}

static void write_back_keys(key_copy *copy)
{
    if (copy->source.data != copy->target.data)
        copy_keys(0, copy->source.columns, copy);
}

/* No other rank has the received keys, so they reach `keys` even if the sort stops or unwinds. */
static int sort_received_keys(fj_array received, fj_array keys, const fj_opts *opts)
{
    [[gnu::cleanup(write_back_keys)]] key_copy copy = {keys, received};
    return fj_sort(copy.source, opts);
}

static fj_array allocate_keys(fj_collective *collective, const fj_array *keys)
{
    size_t count = fj_view_get_count(keys);
    return fj_array_of(fj_collective_allocate(collective, count, fj_get_type_size(keys->type)),
                       count, keys->type);
}

static distributed_sort allocate_sort(fj_collective *collective, const fj_array *keys)
{
    size_t rank_count = (size_t)collective->rank_count;
    distributed_sort sort = {collective, allocate_keys(collective, keys)};
    sort.splitters = fj_collective_allocate(collective, rank_count, sizeof(fj_u128));
    sort.global_offsets = fj_collective_allocate(collective, rank_count, sizeof(uint64_t));
    sort.local_offsets = fj_collective_allocate(collective, rank_count, sizeof(uint64_t));
    sort.local_counts = fj_collective_allocate(collective, rank_count, sizeof(uint64_t));
    sort.global_counts = fj_collective_allocate(collective, rank_count, sizeof(uint64_t));
    sort.datatypes = fj_collective_allocate(collective, 2 * rank_count, sizeof(MPI_Datatype));
    sort.datatype_counts = fj_collective_allocate(collective, 2 * rank_count, sizeof(int));
    sort.displacements = fj_collective_allocate(collective, rank_count, sizeof(int));
    return sort;
}

int fj_mpi_sort(fj_array keys, MPI_Comm comm, const fj_opts *opts)
{
    FJ_SCOPED_COLLECTIVE collective;
    fj_collective_begin(&collective, "fj_mpi_sort", comm, opts, FJ_ANY_ORDER | FJ_DESCENDING);
    fj_hash_argument(&collective, keys.type);
    if (!fj_collective_check_view(&collective, "keys", keys, true))
        return fj_allreduce_status(&collective);

    fj_opts sort_opts = fj_get_local_opts(&collective, collective.flags);
    if (collective.rank_count == 1) {
        collective.status = fj_sort(keys, &sort_opts);
        return fj_allreduce_status(&collective);
    }

    keys = fj_view_flatten(keys);
    distributed_sort sort = allocate_sort(&collective, &keys);
    bool is_in_place = fj_view_is_aligned_array(&keys) && keys.columns != 0;
    fj_array received = is_in_place ? keys : allocate_keys(&collective, &keys);
    fj_opts copy_opts = fj_get_local_opts(&collective, 0);
    if (!collective.status)
        collective.status = fj_for_each(0, sort.sorted.columns, copy_keys,
                                        &(key_copy){sort.sorted, keys}, &copy_opts);
    if (!collective.status)
        collective.status = fj_sort(sort.sorted, &sort_opts);
    if (!fj_allreduce_status(&collective) && exchange_keys(&sort, received.data))
        collective.status = sort_received_keys(received, keys, &sort_opts);
    return fj_allreduce_status(&collective);
}
