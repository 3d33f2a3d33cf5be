/* Run-length decoding. Each leaf finds its first run by binary search, and fills from there. */
#include "algos/sort/keys/run_length.h"

#include <string.h>

enum { STORE_BYTES = 64, STAGING_BYTES = 4096 };

typedef struct run_decoder {
    const fj_array *keys;
    fj_runs runs;
} run_decoder;

/* The run that contains output `index`. */
static size_t find_run(const fj_runs *runs, size_t index)
{
    size_t low = 0, high = runs->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (runs->ends[middle] <= index)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* Writes the keys [begin, end) of the decoded sequence to `output`. */
static void decode_range(const fj_runs *runs, size_t begin, size_t end, char *output,
                         size_t key_size)
{
    uint64_t broadcast_factor = UINT64_MAX / (UINT64_MAX >> (64 - 8 * key_size));
    const char *output_end = output + (end - begin) * key_size;
    for (size_t run = find_run(runs, begin); begin < end; run++) {
        uint64_t bits =
            (runs->values ? runs->values[run] : run ^ runs->xor_mask) * broadcast_factor;
        const uint64_t pattern[STORE_BYTES / 8] = {bits, bits, bits, bits, bits, bits, bits, bits};
        size_t run_end = FJ_MIN_OF(runs->ends[run], end);
        char *next_run = output + (run_end - begin) * key_size;
        /* A full store may extend into later runs, which overwrite it, but not past output_end. */
        const char *store_limit = output_end - next_run >= STORE_BYTES
                                      ? next_run
                                      : output_end - FJ_MIN_OF(output_end - output, STORE_BYTES);
        for (; output < store_limit; output += STORE_BYTES)
            memcpy(output, pattern, STORE_BYTES);
        if (output < next_run)
            memcpy(output, pattern, (size_t)(next_run - output));
        output = next_run;
        begin = run_end;
    }
}

static int decode_into_view(size_t begin, size_t end, void *ctx)
{
    const run_decoder *decoder = ctx;
    size_t key_size = fj_get_type_size(decoder->keys->type);
    if (fj_view_is_aligned_array(decoder->keys)) {
        decode_range(&decoder->runs, begin, end, fj_view_get_address(decoder->keys, begin),
                     key_size);
        return FJ_OK;
    }
    char staging[STAGING_BYTES];
    for (size_t count; begin < end; begin += count) {
        count = FJ_MIN_OF(end - begin, sizeof staging / key_size);
        decode_range(&decoder->runs, begin, begin + count, staging, key_size);
        fj_view_scatter(decoder->keys, begin, count, staging);
    }
    return FJ_OK;
}

int fj_decode_runs(fj_call *call, const fj_array *keys, fj_runs runs, fj_progress_range progress)
{
    run_decoder decoder = {keys, runs};
    fj_job job = {.end = fj_view_get_count(keys),
                  .leaf = decode_into_view,
                  .ctx = &decoder,
                  .site_variant = (uint16_t)(2 * keys->type + fj_view_is_aligned_array(keys)),
                  .cost_ns = 0.1F,
                  .block = FJ_CACHE_LINE,
                  .progress = progress,
                  .ignores_cancellation = true};
    return fj_run(call, &job);
}
