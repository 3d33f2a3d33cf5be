/* fj_argsort_keys: an LSD sort by normalized keys. The significant bits of as many adjacent keys as
 * fit are concatenated into one 64-bit composite key, and each composite takes one stable sort. */
#include <fj/sort.h>

#include <stdio.h>

#include "algos/common/discard.h"
#include "algos/sort/indirect/index_sort.h"
#include "algos/sort/indirect/packed_key_sort.h"

enum { MAX_FIELD_COUNT = 8 };

/* One key's bits in the composite: (order key - min_key) >> right_shift << left_shift. */
typedef struct key_field {
    fj_key_reader reader;
    uint64_t min_key;
    int right_shift, left_shift;
} key_field;

typedef struct composite_sort {
    fj_call *call;
    size_t count;
    key_field fields[MAX_FIELD_COUNT];
    size_t field_count;
    int bit_count;
    uint64_t *composites;
    uint64_t *permutation; /* that sorts by the less significant keys; nullptr for the identity */
    uint64_t *next_permutation;
    fj_small_buffer *permutation_memory;
} composite_sort;

static int build_composites(size_t begin, size_t end, void *ctx)
{
    const composite_sort *sort = ctx;
    for (; begin < end; begin += FJ_KEY_BATCH_LENGTH) {
        size_t count = FJ_MIN_OF(end - begin, FJ_KEY_BATCH_LENGTH);
        uint64_t *composites = memset(sort->composites + begin, 0, count * sizeof *composites);
        for (size_t field_index = 0; field_index < sort->field_count; field_index++) {
            const key_field field = sort->fields[field_index];
            alignas(FJ_CACHE_LINE) int64_t keys[FJ_KEY_BATCH_LENGTH];
            if (sort->permutation)
                fj_gather_order_keys(&field.reader, sort->permutation + begin, UINT64_MAX, count,
                                     keys);
            else
                fj_read_order_keys(&field.reader, begin, count, keys);
            for (size_t i = 0; i < count; i++)
                composites[i] |= ((uint64_t)keys[i] - field.min_key) >> field.right_shift
                                                                            << field.left_shift;
        }
    }
    return FJ_OK;
}

/* Makes next_permutation index the input, rather than `permutation`. */
static int compose_permutations(size_t begin, size_t end, void *ctx)
{
    const composite_sort *sort = ctx;
    for (size_t i = begin; i < end; i++)
        sort->next_permutation[i] = sort->permutation[sort->next_permutation[i]];
    return FJ_OK;
}

/* Sorts by the current fields. The last sort passes the call's `index`, and the others nullptr. */
static int sort_by_fields(composite_sort *sort, const fj_index_output *index,
                          fj_progress_range progress)
{
    size_t count = sort->count;
    fj_job job = {.end = count,
                  .leaf = build_composites,
                  .ctx = sort,
                  .site_variant = sort->permutation != nullptr,
                  .cost_ns = 1,
                  .elements_per_index = sort->field_count,
                  .progress = fj_slice_progress(progress, 0, 0.2)};
    int status = fj_run(sort->call, &job);
    if (status)
        return status;
    fj_key_reader reader = fj_make_key_reader(FJ_ARRAY(sort->composites, count), false);
    if (index && !sort->permutation)
        return fj_sort_indices(sort->call, &reader, index, fj_slice_progress(progress, 0.2, 1));

    if (!sort->permutation)
        sort->next_permutation =
            fj_small_buffer_allocate(sort->permutation_memory, count, 2 * sizeof(uint64_t));
    uint64_t *sorted = sort->next_permutation;
    if (!sorted)
        return FJ_ENOMEM;
    status =
        fj_sort_indices(sort->call, &reader, &(fj_index_output){FJ_ARRAY(sorted, count), 0, count},
                        fj_slice_progress(progress, 0.2, 0.8));
    job.leaf = compose_permutations;
    job.elements_per_index = 1;
    job.progress = fj_slice_progress(progress, 0.8, FJ_INDEX_OUTPUT_PROGRESS);
    if (!status && sort->permutation)
        status = fj_run(sort->call, &job);
    sort->next_permutation = sort->permutation ? sort->permutation : sorted + count;
    sort->permutation = sorted;
    sort->field_count = 0;
    sort->bit_count = 0;
    return status || !index ? status
                            : fj_write_indices(sort->call, index, sorted, UINT64_MAX, progress);
}

static int sort_by_keys(fj_call *call, const fj_sort_key *keys, size_t key_count,
                        const fj_index_output *index)
{
    FJ_SMALL_BUFFER(composite_memory, FJ_SORT_STACK_BUFFER_BYTES);
    FJ_HEAP_BUFFER(permutation_memory);
    composite_sort sort = {call, index->count, .permutation_memory = &permutation_memory};
    sort.composites = fj_small_buffer_allocate(&composite_memory, sort.count, sizeof(uint64_t));
    if (!sort.composites)
        return FJ_ENOMEM;
    double done_fraction = 0;
    for (size_t done_count = 0; done_count < key_count; done_count++) {
        const fj_sort_key *key = &keys[key_count - 1 - done_count];
        fj_key_reader reader = fj_make_key_reader(key->values, key->flags & FJ_DESCENDING);
        fj_key_stats stats;
        int status = fj_compute_key_stats(
            call, &reader, &stats,
            fj_slice_progress((fj_progress_range){}, done_fraction, done_fraction));
        if (status)
            return status;
        if (stats.min == stats.max)
            continue;
        int constant_bits = fj_count_constant_bits(&stats);
        int bit_count =
            64 - __builtin_clzll((uint64_t)stats.max - (uint64_t)stats.min) - constant_bits;
        if (sort.bit_count + bit_count > 64 || sort.field_count == MAX_FIELD_COUNT) {
            double fraction = (double)done_count / (double)key_count;
            status = sort_by_fields(
                &sort, nullptr, fj_slice_progress((fj_progress_range){}, done_fraction, fraction));
            if (status)
                return status;
            done_fraction = fraction;
        }
        sort.fields[sort.field_count++] =
            (key_field){reader, (uint64_t)stats.min, constant_bits, sort.bit_count};
        sort.bit_count += bit_count;
    }
    fj_progress_range progress = {.before = (float)done_fraction};
    int status = sort_by_fields(&sort, index, progress);
    if (status || (status = fj_discard_buffer(call, &composite_memory, progress)))
        return status;
    return fj_discard_buffer(call, &permutation_memory, progress);
}

static int check_key(fj_call *call, const fj_sort_key *key, const char *name, const fj_array *index)
{
    int status = fj_view_check(call, name, &key->values, FJ_INPUT);
    if (status || (status = fj_check_index_output(call, index, name, &key->values)))
        return status;
    return fj_check_equal_counts(call, "index", index, name, &key->values);
}

static int check_keys(fj_call *call, const fj_sort_key *keys, size_t key_count,
                      const fj_array *index)
{
    if (key_count == 0)
        return fj_call_fail(call, FJ_EINVAL, "key_count is 0, but must be at least 1");
    if (!keys)
        return fj_call_fail(call, FJ_EINVAL, "keys is NULL but has %zu elements", key_count);
    for (size_t i = 0; i < key_count; i++) {
        if (keys[i].flags & ~(unsigned)FJ_DESCENDING)
            return fj_call_fail(call, FJ_EINVAL, "keys[%zu].flags (%#x) must be 0 or FJ_DESCENDING",
                                i, keys[i].flags);
        /* Only a failed check is repeated with the formatted name, which is slow to build. */
        if (check_key(call, &keys[i], "keys", index)) {
            char name[48];
            (void)snprintf(name, sizeof name, "keys[%zu].values", i);
            return check_key(call, &keys[i], name, index);
        }
    }
    return FJ_OK;
}

int fj_argsort_keys(const fj_sort_key *keys, size_t key_count, fj_array index, const fj_opts *opts)
{
    fj_opts limited_opts;
    FJ_SCOPED_CALL call;
    int status = fj_call_begin(&call, "fj_argsort_keys", opts, FJ_ANY_ORDER);
    if (status || (status = check_keys(&call, keys, key_count, &index)))
        return status;
    size_t count = fj_view_get_count(&index);
    if (count == 0)
        return FJ_OK;
    fj_call_use_standard_fp_control(&call);
    fj_limit_sort_threads(&call, &limited_opts, count);
    status =
        sort_by_keys(&call, keys, key_count, &(fj_index_output){fj_view_flatten(index), 0, count});
    if (status)
        fj_write_identity_indices(&call, index, count);
    return fj_call_end(&call, status);
}
