/* Narrows 64-bit indices into an `index` argument. */
#include "algos/sort/indirect/index_output.h"

#include "algos/common/block_io.h"

enum { BATCH_LENGTH = 256 };

typedef struct index_writer {
    const fj_index_output *output;
    const uint64_t *indices;
    uint64_t index_mask;
} index_writer;

static int write_index_range(size_t begin, size_t end, void *ctx)
{
    const index_writer *writer = ctx;
    const uint64_t *indices = writer->indices, index_mask = writer->index_mask;
    uint64_t *array = fj_get_index_array(writer->output, sizeof(uint64_t));
    for (; begin < end; begin += BATCH_LENGTH) {
        alignas(FJ_CACHE_LINE) uint64_t staging[BATCH_LENGTH];
        uint64_t *output = array ? array + begin : staging;
        size_t count = FJ_MIN_OF(end - begin, BATCH_LENGTH);
        for (size_t i = 0; i < count; i++)
            output[i] = indices[begin + i] & index_mask;
        if (!array)
            fj_write_block(&writer->output->view, writer->output->begin + begin, count, FJ_U64,
                           staging);
    }
    return FJ_OK;
}

int fj_write_indices(fj_call *call, const fj_index_output *output, const uint64_t *indices,
                     uint64_t index_mask, fj_progress_range progress)
{
    return fj_run(call,
                  &(fj_job){.end = output->count,
                            .leaf = write_index_range,
                            .ctx = &(index_writer){output, indices, index_mask},
                            .cost_ns = 0.3F,
                            .progress = fj_slice_progress(progress, FJ_INDEX_OUTPUT_PROGRESS, 1),
                            .ignores_cancellation = true});
}

typedef struct identity_writer {
    fj_array index;
    size_t period;
} identity_writer;

static int write_identity_range(size_t begin, size_t end, void *ctx)
{
    const identity_writer *writer = ctx;
    for (size_t next = begin % writer->period; begin < end; begin += BATCH_LENGTH) {
        uint64_t staging[BATCH_LENGTH];
        size_t count = FJ_MIN_OF(end - begin, BATCH_LENGTH);
        for (size_t i = 0; i < count; i++) {
            staging[i] = next;
            next = next + 1 == writer->period ? 0 : next + 1;
        }
        fj_write_block(&writer->index, begin, count, FJ_U64, staging);
    }
    return FJ_OK;
}

void fj_write_identity_indices(fj_call *call, fj_array index, size_t period)
{
    fj_run(call, &(fj_job){.end = fj_view_get_count(&index),
                           .leaf = write_identity_range,
                           .ctx = &(identity_writer){fj_view_flatten(index), period},
                           .cost_ns = 1,
                           .progress.before = (float)FJ_INDEX_OUTPUT_PROGRESS,
                           .ignores_cancellation = true});
}
