/* Out-of-place permutation: an indexed gather with software prefetch, then a copy back. */
#include "algos/sort/indirect/permute.h"

#include <stdckdint.h>

#include "algos/common/record_copy.h"
#include "algos/common/small_buffer.h"
#include "algos/simd/prefetch.h"
#include "algos/sort/keys/sorter.h"

enum { PREFETCH_DISTANCE = 32 }; /* in elements */

[[gnu::always_inline]] static inline void gather_with_width(const char *input, ptrdiff_t stride,
                                                            const uint64_t *indices,
                                                            uint64_t index_mask, size_t count,
                                                            char *output, size_t size, size_t width)
{
    size_t i = 0;
#pragma GCC unroll 2
    for (; i + PREFETCH_DISTANCE < count; i++) {
        ptrdiff_t offset = (ptrdiff_t)(indices[i + PREFETCH_DISTANCE] & index_mask) * stride;
        fj_prefetch_cache_line(input, offset);
        if (size > 16)
            fj_prefetch_cache_line(input + size - 1, offset);
        fj_copy_record(output + i * size, input + (ptrdiff_t)(indices[i] & index_mask) * stride,
                       size, width);
    }
    for (; i < count; i++)
        fj_copy_record(output + i * size, input + (ptrdiff_t)(indices[i] & index_mask) * stride,
                       size, width);
}

void fj_gather_records(const void *input, ptrdiff_t stride, const uint64_t *indices,
                       uint64_t index_mask, size_t count, void *output, size_t size)
{
    FJ_DISPATCH_MOVE_WIDTH(size, gather_with_width, input, stride, indices, index_mask, count,
                           output, size);
}

void fj_gather_indexed(const fj_array *view, const uint64_t *indices, uint64_t index_mask,
                       size_t count, void *output)
{
    size_t size = fj_get_type_size(view->type);
    if (view->rows == 1) {
        fj_gather_records(view->data, view->stride, indices, index_mask, count, output, size);
        return;
    }
    for (size_t i = 0; i < count; i++)
        memcpy((char *)output + i * size, fj_view_get_address(view, indices[i] & index_mask), size);
}

int fj_check_payload(fj_call *call, const fj_sort_payload *payload, const char *records_name,
                     const char *size_name)
{
    size_t bytes;
    if (payload->record_size == 0)
        return fj_call_fail(call, FJ_EINVAL, "%s is 0, but must be at least 1", size_name);
    if (ckd_mul(&bytes, payload->count, payload->record_size) || bytes > PTRDIFF_MAX)
        return fj_call_fail(call, FJ_EINVAL, "count (%zu) * %s (%zu) exceeds PTRDIFF_MAX",
                            payload->count, size_name, payload->record_size);
    if (!payload->records && payload->count)
        return fj_call_fail(call, FJ_EINVAL, "%s is NULL but has %zu elements", records_name,
                            payload->count);
    return FJ_OK;
}

typedef struct permutation {
    const fj_sort_payload *payload;
    const uint64_t *indices;
    uint64_t index_mask;
    size_t key_size; /* 0 without separate keys */
    char *permuted_records, *permuted_keys;
} permutation;

static int gather_payload(size_t begin, size_t end, void *ctx)
{
    const permutation *state = ctx;
    const fj_sort_payload *payload = state->payload;
    size_t size = payload->record_size;
    fj_gather_records(payload->records, (ptrdiff_t)size, state->indices + begin, state->index_mask,
                      end - begin, state->permuted_records + begin * size, size);
    if (payload->keys)
        fj_gather_indexed(payload->keys, state->indices + begin, state->index_mask, end - begin,
                          state->permuted_keys + begin * state->key_size);
    return FJ_OK;
}

static int copy_payload_back(size_t begin, size_t end, void *ctx)
{
    const permutation *state = ctx;
    const fj_sort_payload *payload = state->payload;
    size_t size = payload->record_size;
    memcpy((char *)payload->records + begin * size, state->permuted_records + begin * size,
           (end - begin) * size);
    if (payload->keys)
        fj_view_scatter(payload->keys, begin, end - begin,
                        state->permuted_keys + begin * state->key_size);
    return FJ_OK;
}

int fj_permute_payload(fj_call *call, const fj_sort_payload *payload, const uint64_t *indices,
                       uint64_t index_mask, fj_progress_range progress)
{
    permutation state = {payload, indices, index_mask,
                         payload->keys ? fj_get_type_size(payload->keys->type) : 0};
    size_t element_size = payload->record_size + state.key_size;
    FJ_SMALL_BUFFER(buffer, FJ_SORT_STACK_BUFFER_BYTES);
    state.permuted_records = fj_small_buffer_allocate(&buffer, payload->count, element_size);
    if (!state.permuted_records)
        return FJ_ENOMEM;
    state.permuted_keys = state.permuted_records + payload->count * payload->record_size;
    fj_job job = {.end = payload->count,
                  .leaf = gather_payload,
                  .ctx = &state,
                  .cost_ns = 2,
                  .elements_per_index = fj_div_up(element_size, 16),
                  .progress = fj_slice_progress(progress, 0, 0.8)};
    int status = fj_run(call, &job);
    job.leaf = copy_payload_back;
    job.cost_ns = 0.5F;
    job.progress = fj_slice_progress(progress, 0.8, 1);
    job.ignores_cancellation = true;
    return status ? status : fj_run(call, &job);
}
