/* Replaces keys by their ranks, through a shared read-only hash table. A key that did not fit its
 * probe sequence is found by binary search. Keys in a narrow range index a direct-address table. */
#include "algos/common/block_io.h"
#include "algos/common/clear.h"
#include "algos/keys/dictionary.h"

typedef struct key_encoder {
    const fj_dictionary *dictionary;
    const fj_array *codes;
    fj_hash_entry *table; /* each value is a rank plus 1 */
    unsigned bit_count;
    uint32_t *direct_ranks; /* replaces `table`; indexed by a key's offset from the lowest */
} key_encoder;

static int insert_keys(size_t begin, size_t end, void *ctx)
{
    enum { PREFETCH_DISTANCE = 16 };
    const key_encoder *encoder = ctx;
    const int64_t *keys = encoder->dictionary->keys;
    for (size_t rank = begin; rank < end; rank++) {
        if (rank + PREFETCH_DISTANCE < end)
            __builtin_prefetch(encoder->table +
                                   fj_hash_key(keys[rank + PREFETCH_DISTANCE], encoder->bit_count),
                               1);
        fj_hash_entry *entries = encoder->table + fj_hash_key(keys[rank], encoder->bit_count);
        for (size_t probe = 0; probe < FJ_MAX_PROBE_COUNT; probe++) {
            uint64_t empty = 0;
            /* Relaxed: keys are read only after the job. */
            if (__atomic_compare_exchange_n(&entries[probe].value, &empty, rank + 1, false,
                                            __ATOMIC_RELAXED, __ATOMIC_RELAXED)) {
                entries[probe].key = keys[rank];
                break;
            }
        }
    }
    return FJ_OK;
}

static int store_direct_ranks(size_t begin, size_t end, void *ctx)
{
    const key_encoder *encoder = ctx;
    const int64_t *keys = encoder->dictionary->keys;
    for (size_t rank = begin; rank < end; rank++)
        encoder->direct_ranks[keys[rank] - keys[0]] = (uint32_t)rank;
    return FJ_OK;
}

static void look_up_hashed_ranks(const key_encoder *encoder, const int64_t *keys, size_t count,
                                 uint64_t *restrict ranks)
{
    fj_hash_entry *table = encoder->table;
    size_t indices[FJ_KEY_BATCH_LENGTH];
    uint8_t misses[FJ_KEY_BATCH_LENGTH];
    size_t miss_count = fj_probe_keys(table, encoder->bit_count, keys, count, indices, misses);
    for (size_t i = 0; i < count; i++)
        ranks[i] = table[indices[i]].value - 1;
    for (size_t k = 0; k < miss_count; k++) {
        size_t i = misses[k];
        const fj_hash_entry *entry = fj_probe_table(table, encoder->bit_count, keys[i]);
        ranks[i] =
            FJ_LIKELY(entry) ? entry->value - 1 : fj_search_rank(encoder->dictionary, keys[i]);
    }
}

static int encode_range(size_t begin, size_t end, void *ctx)
{
    const key_encoder *encoder = ctx;
    const fj_dictionary *dictionary = encoder->dictionary;
    const uint32_t *direct_ranks = encoder->direct_ranks;
    int64_t lowest_key = dictionary->keys[0];
    for (; begin < end; begin += FJ_KEY_BATCH_LENGTH) {
        size_t count = FJ_MIN_OF(end - begin, FJ_KEY_BATCH_LENGTH);
        int64_t keys[FJ_KEY_BATCH_LENGTH];
        uint64_t ranks[FJ_KEY_BATCH_LENGTH];
        fj_prefetch_block(&dictionary->reader.view, begin, count, sizeof keys);
        fj_read_order_keys(&dictionary->reader, begin, count, keys);
        if (direct_ranks)
#pragma GCC unroll 4
            for (size_t i = 0; i < count; i++)
                ranks[i] = direct_ranks[keys[i] - lowest_key];
        else
            look_up_hashed_ranks(encoder, keys, count, ranks);
        fj_write_block(encoder->codes, begin, count, FJ_U64, ranks);
    }
    return FJ_OK;
}

int fj_encode_keys(fj_call *call, const fj_dictionary *dictionary, const fj_array *codes,
                   fj_progress_range progress)
{
    /* A small table is sparser, because each collision is a branch misprediction. */
    enum { MAX_SPARSE_BITS = 15 };
    size_t count = fj_view_get_count(codes);
    key_encoder encoder = {dictionary, codes, .bit_count = FJ_MIN_TABLE_BITS};
    while (((size_t)1 << encoder.bit_count) < 2 * dictionary->size ||
           (encoder.bit_count < MAX_SPARSE_BITS &&
            ((size_t)1 << encoder.bit_count) < FJ_MIN_OF(64 * dictionary->size, count / 4)))
        encoder.bit_count++;
    size_t entry_count = ((size_t)1 << encoder.bit_count) + FJ_MAX_PROBE_COUNT;
    FJ_SMALL_BUFFER(buffer, 4096);
    void *memory = fj_small_buffer_allocate(&buffer, entry_count, sizeof *encoder.table);
    if (!memory)
        return FJ_ENOMEM;
    const int64_t *keys = dictionary->keys;
    uint64_t key_range = count == 0 ? 0 : (uint64_t)keys[dictionary->size - 1] - (uint64_t)keys[0];
    bool is_direct = key_range <= UINT32_MAX &&
                     key_range * sizeof *encoder.direct_ranks < entry_count * sizeof *encoder.table;
    fj_job job = {.end = dictionary->size,
                  .leaf = is_direct ? store_direct_ranks : insert_keys,
                  .ctx = &encoder,
                  .progress = fj_slice_progress(progress, 0, 0.125),
                  .cost_ns = is_direct ? 1 : 8};
    int status = FJ_OK;
    if (is_direct) {
        encoder.direct_ranks = memory;
    } else {
        encoder.table = memory;
        status = fj_clear_table(call, memory, entry_count * sizeof *encoder.table, progress);
        fj_init_zeroed_table(encoder.table);
    }
    if (status || (status = fj_run(call, &job)))
        return status;
    return fj_run(call, &(fj_job){.end = count,
                                  .leaf = encode_range,
                                  .ctx = &encoder,
                                  .progress = fj_slice_progress(progress, 0.125, 1),
                                  .cost_ns = is_direct ? 1 : 2,
                                  .site_variant = (uint16_t)(2 * encoder.bit_count + is_direct)});
}
