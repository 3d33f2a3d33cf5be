/* Counting of 8- and 16-bit values without the binning stage, one interleaved channel at a time. */
#ifndef FJ_HISTOGRAM_COUNT_CHANNELS_H
#define FJ_HISTOGRAM_COUNT_CHANNELS_H

#include "algos/histogram/binning/source.h"

enum {
    FJ_MAX_CHANNEL_COUNT = 4,
    FJ_BYTE_VALUE_COUNT = 256,
    /* A tile stays in the L2 cache, and amortizes loading each channel's counters. */
    FJ_PIXEL_TILE_LENGTH = 16 * FJ_BIN_BLOCK_LENGTH,
};

/* Whether the source is a sequence of pixels that have one element for each table and share their
 * mask element. The functions below require that, and element ranges that consist of pixels. */
static inline bool fj_has_channels(const fj_bin_source *source)
{
    if (source->table_count == 1)
        return !source->y_mapper;
    return source->table_count <= FJ_MAX_CHANNEL_COUNT &&
           source->table_period == source->table_count &&
           !(source->mask && source->mask->column_step != 0);
}

/* The bytes that fj_count_channel_bytes() uses after the counters of the last channel. */
static inline size_t fj_get_tile_buffer_size(const fj_counter_layout *layout, size_t channel_count)
{
    return layout->algorithm == FJ_COUNT_SORTED_PAIRS ? channel_count * FJ_PIXEL_TILE_LENGTH : 0;
}

/* Counts the byte values of elements [begin, end), in counters with `layout` for each channel. Each
 * channel's count of zeros includes what this adds to source->masked_count. */
void fj_count_channel_bytes(fj_bin_source *source, const fj_counter_layout *layout, char *counters,
                            size_t begin, size_t end);

/* raw_counts has, for each channel, the count of each bit pattern of the source's 8- or 16-bit
 * type. Adds each count to its bin in the channel's table, or to the outside counts. */
void fj_map_raw_counts(fj_bin_source *source, const uint64_t *raw_counts, uint64_t *counts);

/* Counts FJ_BIN_BLOCK_LENGTH pixels of 16-bit values with index bins, from element `begin`. Returns
 * false, and counts nothing, if a value is out of range or the block is skewed. */
bool fj_try_count_u16_pixels(const fj_bin_source *source, uint32_t *counters, size_t begin);

#endif
