/* Deinterleaves channels into tiles in the cache, and counts them there. Bytes and 16-bit
 * floating-point values are counted by bit pattern, and their totals are mapped to bins afterwards.
 */
#include "algos/histogram/accumulate/count_channels.h"

#include "algos/common/block_io.h"
#include "algos/histogram/kernels/prefetch_cursor.h"

enum {
    TILE_BLOCK_COUNT = FJ_PIXEL_TILE_LENGTH / FJ_BIN_BLOCK_LENGTH,
    MAX_PREFETCH_STRIDE = 8, /* in bytes */
};

static fj_array get_channel_view(const fj_bin_source *source, size_t channel)
{
    fj_array view = *source->x;
    if (source->table_count == 1)
        return view;
    ptrdiff_t pixel_stride = view.rows == 1 ? view.stride * source->table_count : view.pitch;
    return (fj_array){.data = (char *)view.data + (ptrdiff_t)channel * view.stride,
                      .rows = 1,
                      .columns = source->length / source->table_count,
                      .stride = pixel_stride,
                      .type = view.type};
}

static const uint8_t *read_pixel_mask(const fj_bin_source *source, size_t pixel, size_t count,
                                      fj_mask_block *buffer)
{
    fj_mask mask = *source->mask;
    if (source->table_count > 1)
        mask.columns = 1;
    return fj_read_mask(&mask, pixel, count, buffer);
}

/* A cursor that covers pixel_count pixels from `pixel` while element_count elements are counted. */
static fj_prefetch_cursor make_cursor(const fj_array *channel, size_t pixel, size_t pixel_count,
                                      size_t element_count)
{
    if (pixel >= fj_view_get_count(channel) || (size_t)channel->stride > MAX_PREFETCH_STRIDE)
        return (fj_prefetch_cursor){};
    uintptr_t address = (uintptr_t)fj_view_get_address(channel, pixel);
    size_t step = fj_div_up(FJ_STREAM_COUNT * pixel_count * (size_t)channel->stride, element_count);
    return (fj_prefetch_cursor){address, address, step, step};
}

/* ---- Bytes ---- */

/* The pixels of a block from its first selected one to its last. A region's mask selects all. */
typedef struct selected_range {
    size_t begin, length, selected_count;
} selected_range;

typedef struct pixel_tile {
    uint16_t (*pairs)[TILE_BLOCK_COUNT][FJ_BIN_BLOCK_LENGTH / 2]; /* for each channel */
    size_t begin, end, selected_count;                            /* in pixels */
    size_t encoded_count, range_count; /* of the blocks in `pairs` and in `ranges` */
    selected_range ranges[TILE_BLOCK_COUNT];
} pixel_tile;

static bool are_eight_bytes_zero(const uint8_t *bytes)
{
    uint64_t bits;
    memcpy(&bits, bytes, sizeof bits);
    return bits == 0;
}

static selected_range find_selected_range(const fj_bin_source *source, size_t pixel, size_t count)
{
    fj_mask_block buffer;
    const uint8_t *mask = read_pixel_mask(source, pixel, count, &buffer);
    size_t selected_count = fj_get_mask_kernels()->count_selected(mask, count);
    if (selected_count == 0)
        return (selected_range){};
    size_t begin = 0, end = count;
    while (begin + 8 <= end && are_eight_bytes_zero(mask + begin))
        begin += 8;
    while (begin + 8 <= end && are_eight_bytes_zero(mask + end - 8))
        end -= 8;
    while (!mask[begin])
        begin++;
    while (!mask[end - 1])
        end--;
    return (selected_range){pixel + begin, end - begin, selected_count};
}

/* Writes the selected bytes of `range` to `output`, mixed with zeros that it adds to *zero_count,
 * and returns their total count. */
static size_t gather_selected(const fj_bin_source *source, const fj_array *channel,
                              const selected_range *range, uint8_t *output, size_t *zero_count)
{
    size_t length = range->length;
    fj_view_gather(channel, range->begin, length, output);
    if (range->selected_count < length) {
        fj_mask_block buffer;
        const uint8_t *mask = read_pixel_mask(source, range->begin, length, &buffer);
        length = fj_get_mask_kernels()->select_bytes(output, mask, length, output);
        *zero_count += length - range->selected_count;
    }
    return length;
}

static bool can_encode_in_place(const fj_counter_layout *layout, const fj_array *channel,
                                const selected_range *range)
{
    if (layout->algorithm != FJ_COUNT_SORTED_PAIRS || range->selected_count < FJ_BIN_BLOCK_LENGTH ||
        channel->stride < 1 || channel->stride > FJ_MAX_CHANNEL_COUNT)
        return false;
    size_t column = channel->rows == 1 ? range->begin : range->begin % channel->columns;
    return column + FJ_BIN_BLOCK_LENGTH < channel->columns;
}

/* Encodes every channel of a block while that is in the L1 cache, or leaves it in tile->ranges. */
static void read_tile(const fj_bin_source *source, const fj_counter_layout *layout,
                      pixel_tile *tile)
{
    const struct fj_count_kernels *kernels = fj_get_count_kernels();
    fj_array first_channel = get_channel_view(source, 0);
    tile->selected_count = tile->encoded_count = tile->range_count = 0;
    for (size_t pixel = tile->begin; pixel < tile->end;) {
        size_t count = FJ_MIN_OF(tile->end - pixel, FJ_BIN_BLOCK_LENGTH);
        selected_range range = source->mask ? find_selected_range(source, pixel, count)
                                            : (selected_range){pixel, count, count};
        if (range.begin > pixel && range.selected_count == pixel + count - range.begin) {
            pixel = range.begin; /* where a fully selected block is likely to begin */
            continue;
        }
        tile->selected_count += range.selected_count;
        if (can_encode_in_place(layout, &first_channel, &range)) {
            const uint8_t *bytes = fj_view_get_address(&first_channel, pixel);
            for (size_t k = 0; k < source->table_count; k++)
                kernels->encode_pairs(bytes + (ptrdiff_t)k * source->x->stride,
                                      (size_t)first_channel.stride,
                                      tile->pairs[k][tile->encoded_count]);
            tile->encoded_count++;
        } else if (range.selected_count != 0) {
            tile->ranges[tile->range_count++] = range;
        }
        pixel += count;
    }
}

/* Counts one channel of `tile`, while it prefetches its share of the next tile.
 * Returns the number of zeros that it counted for masked pixels. */
static size_t count_tile(const fj_bin_source *source, const fj_counter_layout *layout,
                         void *counters, size_t channel_index, const pixel_tile *tile)
{
    const struct fj_count_kernels *kernels = fj_get_count_kernels();
    fj_array channel = get_channel_view(source, channel_index);
    size_t share = (tile->end - tile->begin) / source->table_count;
    fj_prefetch_cursor cursor = make_cursor(&channel, tile->end + channel_index * share, share,
                                            FJ_MAX_OF(tile->selected_count, FJ_BIN_BLOCK_LENGTH));
    for (size_t i = 0; i < tile->encoded_count; i++) {
        kernels->count_pairs(layout, counters, tile->pairs[channel_index][i], &cursor);
        fj_skip_steps(&cursor, FJ_BIN_BLOCK_LENGTH / FJ_STREAM_COUNT);
    }
    alignas(FJ_CACHE_LINE) uint8_t bytes[FJ_PIXEL_TILE_LENGTH];
    size_t length = 0, zero_count = 0;
    for (size_t i = 0; i < tile->range_count; i++)
        length += gather_selected(source, &channel, &tile->ranges[i], bytes + length, &zero_count);
    kernels->count_bytes(layout, counters, bytes, length, &cursor);
    return zero_count;
}

void fj_count_channel_bytes(fj_bin_source *source, const fj_counter_layout *layout, char *counters,
                            size_t begin, size_t end)
{
    size_t channel_count = source->table_count;
    if (channel_count == 1 && !source->mask && fj_view_is_contiguous(source->x)) {
        fj_prefetch_cursor cursor = make_cursor(source->x, begin + FJ_BIN_PREFETCH_DISTANCE, 1, 1);
        fj_get_count_kernels()->count_bytes(layout, counters, fj_view_get_address(source->x, begin),
                                            end - begin, &cursor);
        return;
    }
    size_t end_pixel = end / channel_count;
    for (size_t pixel = begin / channel_count; pixel < end_pixel; pixel += FJ_PIXEL_TILE_LENGTH) {
        pixel_tile tile;
        tile.pairs = (void *)(counters + channel_count * layout->size);
        tile.begin = pixel;
        tile.end = FJ_MIN_OF(pixel + FJ_PIXEL_TILE_LENGTH, end_pixel);
        read_tile(source, layout, &tile);
        size_t zero_count = 0; /* the same for every channel */
        for (size_t channel = 0; channel < channel_count; channel++)
            zero_count =
                count_tile(source, layout, counters + channel * layout->size, channel, &tile);
        fj_add_masked_count(source, zero_count);
    }
}

/* ---- Mapping the counts of bit patterns to bins ---- */

static bool are_all_zero(const uint64_t *counts, size_t count)
{
    uint64_t bits = 0;
    for (size_t i = 0; i < count; i++)
        bits |= counts[i];
    return bits == 0;
}

/* Maps the FJ_BYTE_VALUE_COUNT bit patterns from `first`. */
static void map_patterns(const fj_bin_source *source, size_t first, uint32_t *bins)
{
    uint16_t patterns[FJ_BYTE_VALUE_COUNT];
    uint8_t bytes[FJ_BYTE_VALUE_COUNT];
    for (size_t i = 0; i < FJ_BYTE_VALUE_COUNT; i++) {
        patterns[i] = (uint16_t)(first + i);
        bytes[i] = (uint8_t)i;
    }
    fj_type type = source->x->type;
    fj_array values = fj_array_of(fj_get_type_size(type) == 1 ? (void *)bytes : patterns,
                                  FJ_BYTE_VALUE_COUNT, type);
    fj_compute_bin_indices(source->x_mapper, &values, 0, FJ_BYTE_VALUE_COUNT, bins);
}

void fj_map_raw_counts(fj_bin_source *source, const uint64_t *raw_counts, uint64_t *counts)
{
    size_t pattern_count = (size_t)1 << 8 * fj_get_type_size(source->x->type);
    uint32_t bins[FJ_BYTE_VALUE_COUNT], bin_count = source->x_mapper->params.bin_count;
    for (size_t first = 0; first < pattern_count; first += FJ_BYTE_VALUE_COUNT) {
        bool is_mapped = false;
        for (size_t channel = 0; channel < source->table_count; channel++) {
            const uint64_t *row = raw_counts + channel * pattern_count + first;
            if (are_all_zero(row, FJ_BYTE_VALUE_COUNT))
                continue;
            if (!is_mapped)
                map_patterns(source, first, bins);
            is_mapped = true;
            fj_outside outside = {};
            for (size_t i = 0; i < FJ_BYTE_VALUE_COUNT; i++)
                fj_add_to_bin(counts + channel * bin_count, bin_count, source->clamps, &outside,
                              bins[i], row[i]);
            fj_add_outside(&source->outside, &outside);
            if (source->table_outside)
                fj_add_outside(&source->table_outside[channel], &outside);
        }
    }
}

/* ---- 16-bit indices ---- */

bool fj_try_count_u16_pixels(const fj_bin_source *source, uint32_t *counters, size_t begin)
{
    enum { LENGTH = FJ_BIN_BLOCK_LENGTH };
    size_t channel_count = source->table_count, pixel = begin / channel_count;
    fj_mask_block mask_buffer;
    const uint8_t *mask = nullptr;
    if (source->mask) {
        mask = read_pixel_mask(source, pixel, LENGTH, &mask_buffer);
        size_t selected_count = fj_get_mask_kernels()->count_selected(mask, LENGTH);
        if (selected_count == 0)
            return true;
        if (selected_count == LENGTH)
            mask = nullptr;
    }
    const struct fj_u16_count_kernels *kernels = fj_get_u16_count_kernels();
    uint32_t bin_count = source->x_mapper->params.bin_count;
    uint32_t limit = FJ_MIN_OF(bin_count, (uint32_t)fj_get_integer_max(source->x->type) + 1);
    alignas(FJ_CACHE_LINE) uint16_t buffers[FJ_MAX_CHANNEL_COUNT][LENGTH];
    const void *blocks[FJ_MAX_CHANNEL_COUNT];
    for (size_t k = 0; k < channel_count; k++) {
        fj_array channel = get_channel_view(source, k);
        blocks[k] = fj_read_block_unaligned(&channel, pixel, LENGTH, FJ_U16, buffers[k]);
        if (!kernels->is_countable(blocks[k], limit))
            return false;
    }
    size_t share = LENGTH / channel_count; /* of the next block's pixels, to prefetch */
    fj_array first_channel = get_channel_view(source, 0);
    for (size_t k = 0; k < channel_count; k++) {
        fj_prefetch_cursor cursor =
            make_cursor(&first_channel, pixel + LENGTH + k * share, share, LENGTH);
        kernels->count_indices(counters + k * bin_count, blocks[k], mask, &cursor);
    }
    return true;
}
