/* Weak order keys: the block reader widens elements to 64 bits, and a kernel encodes them. */
#include "algos/sort/indirect/weak_order_key.h"

#include "algos/common/block_io.h"
#include "algos/common/dispatch.h"
#include "algos/sort/indirect/permute.h"
#include "algos/sort/keys/sorter.h"

#define KEY_TYPES(X, name) X(name, i64)
FJ_KERNEL_TABLE(fj_weak_order_kernels, KEY_TYPES);

fj_key_reader fj_make_key_reader(fj_array view, bool is_descending)
{
    fj_key_policy policy =
        fj_make_key_policy(FJ_KEY_EQUAL_ZEROS | (is_descending ? FJ_KEY_DESCENDING : 0), 64);
    /* Above infinity's key, with the low bits that all widened floats have. Packing can then drop
     * those bits even if NaNs are present. */
    policy.nan_key = (FJ_F64_INFINITY_BITS | INT64_C(1) << 51) + policy.xor_mask;
    return (fj_key_reader){fj_view_flatten(view), FJ_KERNELS(fj_weak_order_kernels, FJ_I64),
                           policy};
}

static size_t encode_block(const fj_key_reader *reader, const fj_array *view, size_t begin,
                           size_t count, int64_t *keys)
{
    alignas(FJ_CACHE_LINE) char buffer[FJ_KEY_BATCH_LENGTH * sizeof(int64_t)];
    if (fj_type_is_float(view->type))
        return reader->kernels->encode_f64(
            fj_read_block_unaligned(view, begin, count, FJ_F64, buffer), count, &reader->policy,
            keys);
    int64_t xor_mask = fj_integer_to_order_key(0, view->type == FJ_U64, reader->policy);
    const void *values =
        fj_read_block_unaligned(view, begin, count, FJ_I64, xor_mask ? (void *)buffer : keys);
    if (values != keys)
        reader->kernels->encode_i64(values, count, xor_mask, keys);
    return 0;
}

size_t fj_read_order_keys(const fj_key_reader *reader, size_t begin, size_t count, int64_t *keys)
{
    return encode_block(reader, &reader->view, begin, count, keys);
}

void fj_gather_order_keys(const fj_key_reader *reader, const uint64_t *indices, uint64_t index_mask,
                          size_t count, int64_t *keys)
{
    alignas(FJ_CACHE_LINE) char elements[FJ_KEY_BATCH_LENGTH * sizeof(int64_t)];
    fj_gather_indexed(&reader->view, indices, index_mask, count, elements);
    fj_array view = fj_array_of(elements, count, reader->view.type);
    encode_block(reader, &view, 0, count, keys);
}

void fj_sample_order_keys(const fj_key_reader *reader, size_t stratum_length, size_t begin,
                          size_t end, int64_t *keys)
{
    for (; begin < end; begin += FJ_KEY_BATCH_LENGTH) {
        uint64_t indices[FJ_KEY_BATCH_LENGTH];
        size_t count = FJ_MIN_OF(end - begin, FJ_KEY_BATCH_LENGTH);
        for (size_t i = 0; i < count; i++)
            indices[i] = fj_get_sample_index(begin + i, stratum_length);
        fj_gather_order_keys(reader, indices, UINT64_MAX, count, keys + begin);
    }
}

typedef struct key_sample {
    const fj_key_reader *reader;
    size_t stratum_length;
    int64_t *keys;
} key_sample;

static int gather_sample(size_t begin, size_t end, void *ctx)
{
    const key_sample *sample = ctx;
    fj_sample_order_keys(sample->reader, sample->stratum_length, begin, end, sample->keys);
    return FJ_OK;
}

int fj_take_order_key_sample(fj_call *call, const fj_key_reader *reader, int64_t *keys,
                             size_t count, fj_progress_range progress)
{
    key_sample sample = {reader, fj_view_get_count(&reader->view) / count, keys};
    fj_sorter sorter = fj_make_sorter(call, FJ_I64, false);
    int status = fj_run(call, &(fj_job){.end = count,
                                        .leaf = gather_sample,
                                        .ctx = &sample,
                                        .cost_ns = 5,
                                        .progress = progress});
    return status ? status : fj_sort_contiguous(&sorter, keys, count, progress);
}

fj_scalar fj_decode_order_key(const fj_key_reader *reader, int64_t key)
{
    if (fj_type_is_float(reader->view.type))
        return fj_make_float(fj_f64_from_order_key(key, reader->policy));
    bool is_unsigned = reader->view.type == FJ_U64;
    int64_t bits = fj_integer_to_order_key(key, is_unsigned, reader->policy);
    return fj_make_integer(is_unsigned ? (fj_i128)(uint64_t)bits : bits);
}
