/* The indirect sorts. fj_argsort returns the sorting permutation, and fj_sort_pairs and
 * fj_sort_records apply it. */
#include <fj/sort.h>

#include "algos/common/overlap.h"
#include "algos/sort/for_each_row.h"
#include "algos/sort/indirect/index_sort.h"
#include "algos/sort/indirect/payload_sort.h"
#include "algos/sort/keys/sorter.h"

static int argsort_row(void *index, const fj_row_task *task)
{
    size_t count = fj_view_get_count(task->values);
    fj_key_reader reader = fj_make_key_reader(*task->values, task->call->flags & FJ_DESCENDING);
    return fj_sort_indices(task->call, &reader,
                           &(fj_index_output){*(const fj_array *)index, task->row * count, count},
                           task->progress);
}

int fj_argsort(fj_array keys, fj_array index, const fj_opts *opts)
{
    fj_opts limited_opts;
    FJ_SCOPED_CALL call;
    int status = fj_call_begin(&call, "fj_argsort", opts,
                               FJ_ANY_ORDER | FJ_DESCENDING | FJ_PER_ROW | FJ_PER_COLUMN);
    if (status || (status = fj_view_check(&call, "keys", &keys, FJ_INPUT)) ||
        (status = fj_check_index_output(&call, &index, "keys", &keys)) ||
        (status = fj_check_equal_counts(&call, "index", &index, "keys", &keys)))
        return status;
    if (fj_view_get_count(&keys) == 0)
        return FJ_OK;

    fj_call_use_standard_fp_control(&call);
    fj_limit_sort_threads(&call, &limited_opts, fj_view_get_count(&keys));
    index = fj_view_flatten(index);
    status = fj_for_each_row(&call, &keys, argsort_row, &index);
    if (status)
        fj_write_identity_indices(&call, index, fj_get_row_length(&call, &keys));
    return fj_call_end(&call, status);
}

static int begin_call(fj_call *call, const char *name, const fj_opts *opts, const char *keys_name,
                      const fj_array *keys, fj_access access)
{
    int status = fj_call_begin(call, name, opts, FJ_ANY_ORDER | FJ_DESCENDING);
    return status ? status : fj_view_check(call, keys_name, keys, access);
}

int fj_sort_pairs(fj_array keys, void *values, size_t value_size, const fj_opts *opts)
{
    fj_opts limited_opts;
    FJ_SCOPED_CALL call;
    int status = begin_call(&call, "fj_sort_pairs", opts, "keys", &keys, FJ_OUTPUT);
    fj_sort_payload payload = {values, fj_view_get_count(&keys), value_size, &keys};
    if (status || (status = fj_check_payload(&call, &payload, "values", "value_size")))
        return status;
    fj_array value_bytes = FJ_BYTES(values, payload.count * value_size);
    if ((status = fj_check_no_overlap(&call, "values", &value_bytes, "keys", &keys)))
        return status;
    keys = fj_view_flatten(keys);
    fj_limit_sort_threads(&call, &limited_opts, payload.count);
    return fj_call_end(&call, fj_sort_payload_by_keys(&call, keys, &payload));
}

/* FJ_EINVAL unless the flattened `key` is one member of each record. */
static int check_key_member(fj_call *call, const fj_sort_payload *payload, const fj_array *key)
{
    if (payload->count == 0)
        return FJ_OK;
    size_t offset = (uintptr_t)key->data - (uintptr_t)payload->records;
    size_t key_size = fj_get_type_size(key->type), record_size = payload->record_size;
    if (key_size > record_size || offset > record_size - key_size)
        return fj_call_fail(call, FJ_EINVAL,
                            "key (%zu bytes at offset %td) is outside the first record "
                            "(record_size is %zu)",
                            key_size, (ptrdiff_t)offset, record_size);
    if (payload->count > 1 && (key->rows > 1 || key->stride != (ptrdiff_t)record_size))
        return fj_call_fail(call, FJ_EINVAL,
                            "key has stride %td and %zu row(s), but must be one row whose stride "
                            "is record_size (%zu)",
                            key->stride, key->rows, record_size);
    return FJ_OK;
}

int fj_sort_records(void *records, size_t record_size, fj_array key, const fj_opts *opts)
{
    fj_opts limited_opts;
    FJ_SCOPED_CALL call;
    int status = begin_call(&call, "fj_sort_records", opts, "key", &key, FJ_INPUT);
    fj_sort_payload payload = {records, fj_view_get_count(&key), record_size, nullptr};
    if (status || (status = fj_check_payload(&call, &payload, "records", "record_size")))
        return status;
    key = fj_view_flatten(key);
    fj_limit_sort_threads(&call, &limited_opts, payload.count);
    status = check_key_member(&call, &payload, &key);
    return status ? status : fj_call_end(&call, fj_sort_payload_by_keys(&call, key, &payload));
}
