/* fj_find_unique() and fj_factorize_keys(): their arguments, and the output of a dictionary. */
#include <fj/scan.h>

#include "algos/common/overlap.h"
#include "algos/keys/dictionary.h"

int fj_check_key_arguments(fj_call *call, const fj_array *keys, const fj_array *uniques,
                           const size_t *unique_count)
{
    int status;
    if ((status = fj_view_check(call, "keys", keys, FJ_INPUT)) ||
        (status = fj_view_check(call, "uniques", uniques, FJ_OUTPUT)))
        return status;
    if (!unique_count)
        return fj_call_fail(call, FJ_EINVAL, "unique_count is NULL");
    if (uniques->type != keys->type)
        return fj_call_fail(call, FJ_EINVAL,
                            "uniques has type %s, but must have the type of keys (%s)",
                            fj_type_name(uniques->type), fj_type_name(keys->type));
    fj_call_use_standard_fp_control(call);
    return fj_check_no_overlap(call, "uniques", uniques, "keys", keys);
}

int fj_check_key_output(fj_call *call, const char *name, const fj_array *output,
                        const fj_array *keys, const fj_array *uniques)
{
    int status = fj_view_check(call, name, output, FJ_OUTPUT);
    if (status || (status = fj_check_no_overlap(call, name, output, "keys", keys)))
        return status;
    return fj_check_no_overlap(call, name, output, "uniques", uniques);
}

int fj_check_output_length(fj_call *call, const fj_dictionary *dictionary, const char *name,
                           const fj_array *output)
{
    if (fj_view_get_count(output) >= dictionary->size)
        return FJ_OK;
    return fj_call_fail(call, FJ_ERANGE, "%s has %zu elements, but there are %zu distinct keys",
                        name, fj_view_get_count(output), dictionary->size);
}

/* ---- Writing the distinct keys ---- */

typedef struct unique_writer {
    const fj_dictionary *dictionary;
    fj_array uniques;
    uint64_t *counts;
} unique_writer;

static int write_unique_range(size_t begin, size_t end, void *ctx)
{
    const unique_writer *writer = ctx;
    const fj_dictionary *dictionary = writer->dictionary;
    for (size_t rank = begin; rank < end; rank++)
        fj_store_scalar(fj_view_get_address(&writer->uniques, rank), writer->uniques.type,
                        fj_decode_order_key(&dictionary->reader, dictionary->keys[rank]));
    if (writer->counts)
        memcpy(writer->counts + begin, dictionary->counts + begin,
               (end - begin) * sizeof(uint64_t));
    return FJ_OK;
}

typedef struct key_search {
    const fj_key_reader *reader;
    int64_t key;
} key_search;

static size_t find_key(size_t begin, size_t end, void *ctx)
{
    const key_search *search = ctx;
    for (; begin < end; begin += FJ_KEY_BATCH_LENGTH) {
        int64_t keys[FJ_KEY_BATCH_LENGTH];
        size_t count = FJ_MIN_OF(end - begin, FJ_KEY_BATCH_LENGTH);
        fj_read_order_keys(search->reader, begin, count, keys);
        for (size_t i = 0; i < count; i++)
            if (keys[i] == search->key)
                return begin + i;
    }
    return end;
}

/* Zero and NaN have several bit patterns. If `key` occurs, stores that of its first occurrence. */
static int copy_first_occurrence(fj_call *call, const unique_writer *writer, int64_t key)
{
    const fj_dictionary *dictionary = writer->dictionary;
    const fj_array *keys = &dictionary->reader.view;
    size_t rank = fj_search_rank(dictionary, key), index;
    if (dictionary->keys[rank] != key)
        return FJ_OK;
    fj_opts opts = fj_get_nested_opts(call, 0);
    int status = fj_adopt_nested_status(call, fj_find_first(0, fj_view_get_count(keys), find_key,
                                                            &(key_search){&dictionary->reader, key},
                                                            &index, &opts));
    if (!status)
        memcpy(fj_view_get_address(&writer->uniques, rank), fj_view_get_address(keys, index),
               fj_get_type_size(keys->type));
    return status;
}

int fj_write_uniques(fj_call *call, const fj_dictionary *dictionary, fj_array uniques,
                     uint64_t *counts)
{
    unique_writer writer = {dictionary, fj_view_flatten(uniques), counts};
    int status = fj_run(call, &(fj_job){.end = dictionary->size,
                                        .leaf = write_unique_range,
                                        .ctx = &writer,
                                        .progress = {1, 0},
                                        .cost_ns = 4});
    if (status || dictionary->size == 0 || !fj_type_is_float(uniques.type) ||
        (status = copy_first_occurrence(call, &writer, 0)))
        return status;
    return copy_first_occurrence(call, &writer, dictionary->reader.policy.nan_key);
}

/* ---- The entry points ---- */

int fj_find_unique(fj_array keys, fj_array uniques, uint64_t *counts, size_t *unique_count,
                   const fj_opts *opts)
{
    FJ_SCOPED_CALL call;
    int status = fj_call_begin(&call, "fj_find_unique", opts, FJ_ANY_ORDER);
    if (status || (status = fj_check_key_arguments(&call, &keys, &uniques, unique_count)))
        return status;
    fj_array count_view = FJ_ARRAY(counts, fj_view_get_count(&uniques));
    if (counts && (status = fj_check_key_output(&call, "counts", &count_view, &keys, &uniques)))
        return status;
    FJ_SCOPED_DICTIONARY dictionary = {};
    if ((status = fj_build_dictionary(&call, &dictionary, keys, counts, (fj_progress_range){})))
        return fj_call_end(&call, status);
    *unique_count = dictionary.size;
    if ((status = fj_check_output_length(&call, &dictionary, "uniques", &uniques)))
        return status;
    return fj_call_end(&call, fj_write_uniques(&call, &dictionary, uniques, counts));
}

int fj_factorize_keys(fj_array keys, fj_array codes, fj_array uniques, size_t *unique_count,
                      const fj_opts *opts)
{
    FJ_SCOPED_CALL call;
    int status = fj_call_begin(&call, "fj_factorize_keys", opts, FJ_ANY_ORDER);
    if (status || (status = fj_check_key_arguments(&call, &keys, &uniques, unique_count)) ||
        (status = fj_check_key_output(&call, "codes", &codes, &keys, &uniques)) ||
        (status = fj_check_equal_counts(&call, "keys", &keys, "codes", &codes)))
        return status;
    if (fj_type_is_float(codes.type))
        return fj_call_fail(&call, FJ_EINVAL, "codes has type %s, but must have an integer type",
                            fj_type_name(codes.type));
    FJ_SCOPED_DICTIONARY dictionary = {};
    if ((status =
             fj_build_dictionary(&call, &dictionary, keys, false, (fj_progress_range){0, 0.5F})))
        return fj_call_end(&call, status);
    *unique_count = dictionary.size;
    if ((status = fj_check_output_length(&call, &dictionary, "uniques", &uniques)))
        return status;
    if (dictionary.size != 0 && dictionary.size - 1 > fj_get_integer_max(codes.type))
        return fj_call_fail(&call, FJ_EOVERFLOW,
                            "codes has type %s, but there are %zu distinct keys",
                            fj_type_name(codes.type), dictionary.size);
    codes = fj_view_flatten(codes);
    status = fj_encode_keys(&call, &dictionary, &codes, (fj_progress_range){0.5F, 0});
    return fj_call_end(&call,
                       status ? status : fj_write_uniques(&call, &dictionary, uniques, nullptr));
}
