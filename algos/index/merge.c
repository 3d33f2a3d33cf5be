/* fj_merge_sorted(): merge path (Odeh et al.) cuts the output into tiles, and branch-free merges of
 * several tiles, or parts of one, are interleaved. Every cut is clamped to follow the previous one,
 * so that unsorted input still gives a permutation. */
#include <math.h>

#include "algos/common/small_buffer.h"
#include "algos/index/arguments.h"
#include "algos/sort/indirect/permute.h"
#include "algos/sort/indirect/weak_order_key.h"

enum { TILE_LENGTH = 2048, STREAM_COUNT = 4, CUT_BATCH_LENGTH = 32 };
enum { PADDING_LENGTH = TILE_LENGTH / STREAM_COUNT + STREAM_COUNT };

typedef struct merge_state {
    fj_key_reader left, right;
    fj_array out;
    size_t *left_counts; /* before each tile, and after the last */
} merge_state;

typedef struct tile_range {
    size_t begin, count; /* in the output */
    size_t left_begin, left_count;
} tile_range;

/* The possible numbers of outputs from the left, among the first `diagonal`. */
typedef struct cut_range {
    size_t min, max;
} cut_range;

static cut_range get_cut_range(size_t diagonal, size_t left_count, size_t right_count)
{
    return (cut_range){diagonal - FJ_MIN_OF(diagonal, right_count),
                       FJ_MIN_OF(diagonal, left_count)};
}

static size_t get_midpoint(cut_range range)
{
    return range.min + (range.max - range.min) / 2;
}

/* `is_left_first`: left[midpoint] precedes right[diagonal - midpoint - 1]. */
static cut_range bisect_range(cut_range range, bool is_left_first)
{
    size_t midpoint = get_midpoint(range), is_above = -(size_t)is_left_first;
    return (cut_range){range.min + ((midpoint + 1 - range.min) & is_above),
                       midpoint + ((range.max - midpoint) & is_above)};
}

/* `length` outputs separate the two cuts. */
static size_t clamp_cut(size_t cut, size_t previous_cut, size_t length)
{
    return FJ_MIN_OF(FJ_MAX_OF(cut, previous_cut), previous_cut + length);
}

/* ---- One tile of any view, by its order keys ---- */

typedef struct tile_keys {
    size_t left_count, right_count;
    int64_t keys[TILE_LENGTH + 1]; /* the left's, the right's, and one that an ended stream loads */
} tile_keys;

static size_t find_cut_in_tile(const tile_keys *tile, size_t diagonal)
{
    cut_range range = get_cut_range(diagonal, tile->left_count, tile->right_count);
    while (range.min < range.max)
        range = bisect_range(range,
                             tile->keys[get_midpoint(range)] <=
                                 tile->keys[tile->left_count + diagonal - get_midpoint(range) - 1]);
    return range.min;
}

typedef struct merge_stream {
    size_t left, left_end, right, right_end; /* indices of tile_keys.keys */
} merge_stream;

static inline size_t take_next_key(merge_stream *stream, const int64_t *keys)
{
    size_t takes_right =
        (stream->left == stream->left_end) |
        ((stream->right != stream->right_end) & (keys[stream->right] < keys[stream->left]));
    size_t source = stream->left ^ ((stream->left ^ stream->right) & -takes_right);
    stream->right += takes_right;
    stream->left += 1 - takes_right;
    return source;
}

/* Stores the index in tile->keys of each output. */
static void merge_keys(const tile_keys *tile, uint16_t *sources)
{
    size_t count = tile->left_count + tile->right_count, length = count / STREAM_COUNT;
    merge_stream streams[STREAM_COUNT];
    for (size_t k = 0, cut = 0; k < STREAM_COUNT; k++) {
        size_t begin = k * length, end = k + 1 == STREAM_COUNT ? count : begin + length;
        size_t next_cut = clamp_cut(find_cut_in_tile(tile, end), cut, end - begin);
        streams[k] = (merge_stream){cut, next_cut, tile->left_count + begin - cut,
                                    tile->left_count + end - next_cut};
        cut = next_cut;
    }
    for (size_t i = 0; i < length; i++)
#pragma GCC unroll 4
        for (size_t k = 0; k < STREAM_COUNT; k++)
            sources[k * length + i] = (uint16_t)take_next_key(&streams[k], tile->keys);
    for (size_t i = STREAM_COUNT * length; i < count; i++)
        sources[i] = (uint16_t)take_next_key(&streams[STREAM_COUNT - 1], tile->keys);
}

static void read_input(const fj_key_reader *reader, size_t begin, size_t count, int64_t *keys,
                       char *elements)
{
    fj_view_gather(&reader->view, begin, count, elements);
    for (size_t offset = 0; offset < count; offset += FJ_KEY_BATCH_LENGTH)
        fj_read_order_keys(reader, begin + offset, FJ_MIN_OF(count - offset, FJ_KEY_BATCH_LENGTH),
                           keys + offset);
}

[[gnu::noinline]] static void merge_by_keys(const merge_state *state, tile_range range)
{
    size_t begin = range.begin, left_begin = range.left_begin, count = range.count;
    size_t size = fj_get_type_size(state->out.type);
    tile_keys tile;
    char elements[TILE_LENGTH * sizeof(uint64_t)];
    tile.left_count = range.left_count;
    tile.right_count = count - tile.left_count;
    tile.keys[count] = 0;
    read_input(&state->left, left_begin, tile.left_count, tile.keys, elements);
    read_input(&state->right, begin - left_begin, tile.right_count, tile.keys + tile.left_count,
               elements + tile.left_count * size);
    uint16_t sources[TILE_LENGTH];
    merge_keys(&tile, sources);

    fj_array input = fj_array_of(elements, count, state->out.type);
    for (size_t offset = 0; offset < count; offset += FJ_KEY_BATCH_LENGTH) {
        size_t length = FJ_MIN_OF(count - offset, FJ_KEY_BATCH_LENGTH);
        uint64_t indices[FJ_KEY_BATCH_LENGTH], merged[FJ_KEY_BATCH_LENGTH];
        for (size_t i = 0; i < length; i++)
            indices[i] = sources[offset + i];
        fj_gather_indexed(&input, indices, UINT64_MAX, length, merged);
        fj_view_scatter(&state->out, begin + offset, length, merged);
    }
}

/* ---- Typed merges without bounds checks ---- */

/* STREAM_COUNT consecutive merges of `length` outputs each. They may read `length` elements beyond
 * their cuts. */
typedef struct stream_group {
    const void *left, *right;
    void *out;
    size_t begin;       /* in `out` */
    const size_t *cuts; /* before each stream, and after the last */
} stream_group;

/* The merges return whether all streams ended at their cuts, which unsorted input or a NaN can
 * prevent. Narrow integers are promoted, because GCC otherwise compares them more slowly. */
#define DEFINE_MERGES(unused, name, id, c_type, bits)                                              \
    [[gnu::always_inline]] static inline bool merge_streams_##name(stream_group group,             \
                                                                   size_t length)                  \
    {                                                                                              \
        size_t left_counts[STREAM_COUNT];                                                          \
        const c_type *left = group.left, *right = group.right;                                     \
        c_type *out = group.out;                                                                   \
        memcpy(left_counts, group.cuts, sizeof left_counts);                                       \
        for (size_t i = group.begin; i < group.begin + length; i++) {                              \
            _Pragma("GCC unroll 4") for (size_t k = 0; k < STREAM_COUNT; k++)                      \
            {                                                                                      \
                auto left_value = +left[left_counts[k]];                                           \
                auto right_value = +right[k * length + i - left_counts[k]];                        \
                out[k * length + i] = right_value < left_value ? right_value : left_value;         \
                left_counts[k] += !(right_value < left_value);                                     \
            }                                                                                      \
        }                                                                                          \
        return memcmp(left_counts, group.cuts + 1, sizeof left_counts) == 0;                       \
    }                                                                                              \
    static bool merge_group_##name(stream_group group)                                             \
    {                                                                                              \
        return merge_streams_##name(group, TILE_LENGTH);                                           \
    }                                                                                              \
    /* Each input is followed by sentinels, of which the left's fill the last stream. */           \
    static bool merge_padded_##name(const merge_state *state, tile_range tile)                     \
    {                                                                                              \
        c_type left[TILE_LENGTH + 2 * PADDING_LENGTH], out[TILE_LENGTH];                           \
        c_type *right = left + tile.left_count + PADDING_LENGTH;                                   \
        c_type sentinel = _Generic(*out,                                                           \
            float: INFINITY,                                                                       \
            double: INFINITY,                                                                      \
            default: fj_get_integer_max(FJ_##id));                                                 \
        size_t right_count = tile.count - tile.left_count;                                         \
        fj_view_gather(&state->left.view, tile.left_begin, tile.left_count, left);                 \
        fj_view_gather(&state->right.view, tile.begin - tile.left_begin, right_count, right);      \
        if (isnan((double)left[tile.left_count - 1]) || isnan((double)right[right_count - 1]))     \
            return false;                                                                          \
        /* A sentinel wins its ties, so the right's equal values are stored here. */               \
        for (; right_count != 0 && right[right_count - 1] == sentinel; right_count--)              \
            out[tile.left_count + right_count - 1] = sentinel;                                     \
        size_t length = fj_div_up(tile.left_count + right_count, STREAM_COUNT);                    \
        if (length > TILE_LENGTH / STREAM_COUNT)                                                   \
            unreachable();                                                                         \
        for (size_t i = 0; i < length + STREAM_COUNT; i++)                                         \
            left[tile.left_count + i] = right[right_count + i] = sentinel;                         \
        size_t cuts[STREAM_COUNT + 1] = {[STREAM_COUNT] = STREAM_COUNT * length - right_count};    \
        for (size_t k = 1; k < STREAM_COUNT; k++) {                                                \
            cut_range range = get_cut_range(k * length, cuts[STREAM_COUNT], right_count);          \
            while (range.min < range.max)                                                          \
                range = bisect_range(range, !(right[k * length - get_midpoint(range) - 1] <        \
                                              left[get_midpoint(range)]));                         \
            cuts[k] = range.min;                                                                   \
        }                                                                                          \
        if (!merge_streams_##name((stream_group){left, right, out, 0, cuts}, length))              \
            return false;                                                                          \
        fj_view_scatter(&state->out, tile.begin, tile.count, out);                                 \
        return true;                                                                               \
    }

FJ_KERNEL_TYPES(DEFINE_MERGES, )

#define LIST_MERGES(unused, name, id, ...) [FJ_##id] = {merge_group_##name, merge_padded_##name},
static const struct {
    bool (*merge_group)(stream_group group);
    bool (*merge_padded)(const merge_state *state, tile_range tile);
} typed_merges[FJ_TYPE_LIMIT] = {FJ_KERNEL_TYPES(LIST_MERGES, )};

/* Merges STREAM_COUNT tiles of contiguous arrays in place. */
static bool try_group_merge(const merge_state *state, size_t first_tile)
{
    const fj_array *left = &state->left.view, *right = &state->right.view;
    auto merge_group = typed_merges[left->type].merge_group;
    size_t end = (first_tile + STREAM_COUNT) * TILE_LENGTH;
    if (end > fj_view_get_count(&state->out) || !merge_group || !fj_view_is_aligned_array(left) ||
        !fj_view_is_aligned_array(right) || !fj_view_is_aligned_array(&state->out))
        return false;
    size_t last_cut = state->left_counts[first_tile + STREAM_COUNT - 1];
    return last_cut + TILE_LENGTH <= left->columns && end - last_cut <= right->columns &&
           merge_group((stream_group){left->data, right->data, state->out.data,
                                      first_tile * TILE_LENGTH, state->left_counts + first_tile});
}

[[gnu::noinline]] static void copy_tile(const merge_state *state, tile_range tile)
{
    uint64_t elements[TILE_LENGTH];
    if (tile.left_count != 0)
        fj_view_gather(&state->left.view, tile.left_begin, tile.count, elements);
    else
        fj_view_gather(&state->right.view, tile.begin - tile.left_begin, tile.count, elements);
    fj_view_scatter(&state->out, tile.begin, tile.count, elements);
}

static void merge_tile(const merge_state *state, size_t tile_index)
{
    const size_t *cuts = state->left_counts + tile_index;
    size_t begin = tile_index * TILE_LENGTH;
    tile_range tile = {begin, FJ_MIN_OF(fj_view_get_count(&state->out) - begin, TILE_LENGTH),
                       cuts[0], cuts[1] - cuts[0]};
    auto merge_padded = typed_merges[state->out.type].merge_padded;
    if (tile.left_count == 0 || tile.left_count == tile.count)
        copy_tile(state, tile);
    else if (!merge_padded || !merge_padded(state, tile))
        merge_by_keys(state, tile);
}

/* ---- The jobs ---- */

/* Binary searches in lockstep, which overlaps their cache misses. */
static void find_cut_batch(const merge_state *state, size_t first_tile, size_t count)
{
    cut_range ranges[CUT_BATCH_LENGTH];
    size_t diagonals[CUT_BATCH_LENGTH];
    for (size_t i = 0; i < count; i++) {
        diagonals[i] =
            FJ_MIN_OF((first_tile + i + 1) * TILE_LENGTH, fj_view_get_count(&state->out));
        ranges[i] = get_cut_range(diagonals[i], fj_view_get_count(&state->left.view),
                                  fj_view_get_count(&state->right.view));
    }
    for (;;) {
        uint64_t left_indices[CUT_BATCH_LENGTH], right_indices[CUT_BATCH_LENGTH];
        int64_t left_keys[CUT_BATCH_LENGTH], right_keys[CUT_BATCH_LENGTH];
        size_t active_count = 0;
        for (size_t i = 0; i < count; i++) {
            left_indices[active_count] = get_midpoint(ranges[i]);
            right_indices[active_count] = diagonals[i] - get_midpoint(ranges[i]) - 1;
            active_count += ranges[i].min < ranges[i].max;
        }
        if (active_count == 0)
            break;
        fj_gather_order_keys(&state->left, left_indices, UINT64_MAX, active_count, left_keys);
        fj_gather_order_keys(&state->right, right_indices, UINT64_MAX, active_count, right_keys);
        for (size_t i = 0, k = 0; i < count; i++)
            if (ranges[i].min < ranges[i].max) {
                ranges[i] = bisect_range(ranges[i], left_keys[k] <= right_keys[k]);
                k++;
            }
    }
    for (size_t i = 0; i < count; i++)
        state->left_counts[first_tile + i + 1] = ranges[i].min;
}

static int find_tile_cuts(size_t begin, size_t end, void *ctx)
{
    for (; begin < end; begin += CUT_BATCH_LENGTH)
        find_cut_batch(ctx, begin, FJ_MIN_OF(end - begin, CUT_BATCH_LENGTH));
    return FJ_OK;
}

static int merge_tiles(size_t begin, size_t end, void *ctx)
{
    for (; begin < end; begin += STREAM_COUNT)
        if (!try_group_merge(ctx, begin))
            for (size_t tile = begin; tile < FJ_MIN_OF(begin + STREAM_COUNT, end); tile++)
                merge_tile(ctx, tile);
    return FJ_OK;
}

static int run_merge(fj_call *call, merge_state *state)
{
    size_t count = fj_view_get_count(&state->out), tile_count = fj_div_up(count, TILE_LENGTH);
    FJ_SMALL_BUFFER(buffer, 512);
    size_t *cuts = state->left_counts =
        fj_small_buffer_allocate(&buffer, tile_count + 1, sizeof *cuts);
    if (!cuts)
        return FJ_ENOMEM;
    fj_job job = {.end = tile_count,
                  .leaf = find_tile_cuts,
                  .ctx = state,
                  .elements_per_index = FJ_MIN_OF(count, TILE_LENGTH),
                  .block = STREAM_COUNT,
                  .progress = {0, 0.875F},
                  .cost_ns = 0.15F};
    int status = fj_run(call, &job);
    if (status)
        return status;
    cuts[0] = 0;
    for (size_t tile = 0; tile < tile_count; tile++)
        cuts[tile + 1] = clamp_cut(cuts[tile + 1], cuts[tile], TILE_LENGTH);
    job.leaf = merge_tiles;
    job.progress = (fj_progress_range){0.125F, 0};
    job.cost_ns = 1;
    return fj_run(call, &job);
}

int fj_merge_sorted(fj_array left, fj_array right, fj_array out, const fj_opts *opts)
{
    static const char *const names[] = {"left", "right", "out"};
    FJ_SCOPED_CALL call;
    int status = fj_call_begin(&call, "fj_merge_sorted", opts, FJ_ANY_ORDER);
    if (status || (status = fj_check_index_views(&call, names, &left, &right, &out)) ||
        (status = fj_check_same_type(&call, "right", &right, "left", &left)) ||
        (status = fj_check_same_type(&call, "out", &out, "left", &left)))
        return status;
    size_t count = fj_view_get_count(&left) + fj_view_get_count(&right);
    if (fj_view_get_count(&out) != count)
        return fj_call_fail(&call, FJ_EINVAL, "out has %zu elements, but left and right have %zu",
                            fj_view_get_count(&out), count);
    fj_call_use_standard_fp_control(&call);
    merge_state state = {fj_make_key_reader(left, false), fj_make_key_reader(right, false), out};
    return fj_call_end(&call, run_merge(&call, &state));
}
