/* fj_filter(), fj_filter_with() and fj_find_nonzero(): stream compaction with decoupled look-back.
 * A leaf builds a selection bitmap, publishes its counts, looks back for its output offset, and
 * compacts.
 *
 * In place, a leaf's output overlaps the input of earlier blocks. If one of those is still in use,
 * the leaf compacts into a private buffer before it waits, so that waiting threads form no chain.
 */
#include <fj/loop.h>
#include <fj/scan.h>

#include <stdckdint.h>
#include <string.h>

#include "algos/common/block_io.h"
#include "algos/common/dispatch.h"
#include "algos/common/index_check.h"
#include "algos/scan/kernels.h"
#include "algos/scan/look_back.h"

FJ_KERNEL_TABLE(fj_filter_kernels, FJ_UNSIGNED_TYPES);

enum {
    BLOCK_IS_CONSUMED = FJ_BLOCK_HAS_PREFIX + 1, /* its input may be overwritten */
    WORD_BITS = FJ_BITMAP_WORD_BITS,
    CHUNK_LENGTH = 1024,
    STACK_BITMAP_BYTES = 16384,
    STACK_TABLE_BYTES = 4096,
    MAX_BLOCK_BYTES = 512 << 10,
    MAX_BLOCK_LENGTH = 8 * STACK_BITMAP_BYTES,
    MAX_BUFFER_BYTES = 4 * MAX_BLOCK_BYTES,
};

typedef struct filter_state {
    fj_call *call;
    fj_array mask;
    fj_keep_fn predicate; /* nullptr: `mask` selects */
    void *ctx;
    fj_array values, out;
    size_t element_size; /* differs from the size of values.type for records that match no type */
    bool is_in_place;
    bool writes_indices; /* instead of `values`, which then has only a type and a count */
    size_t block_length;
    size_t kept_count; /* the carry of `table` */
    fj_look_back table;
    fj_sequencer sequencer;
} filter_state;

/* Bit i of `bitmap` selects index begin + i. */
typedef struct selection {
    size_t begin, end;
    uint64_t *bitmap;
    size_t selected_count;
} selection;

static const struct fj_filter_kernels *get_kernels(fj_type type)
{
    return FJ_KERNELS(fj_filter_kernels, fj_get_unsigned_type(fj_get_type_size(type)));
}

static int build_selection(const filter_state *filter, selection *leaf)
{
    union {
        uint64_t mask[CHUNK_LENGTH];
        bool keep[CHUNK_LENGTH * sizeof(uint64_t)];
    } buffer;
    const struct fj_filter_kernels *kernels = get_kernels(filter->mask.type);
    size_t capacity = sizeof buffer / fj_get_type_size(filter->mask.type);
    for (size_t index = leaf->begin; index < leaf->end; index += capacity) {
        size_t count = FJ_MIN_OF(capacity, leaf->end - index);
        const void *mask = buffer.keep;
        if (filter->predicate) {
            int status = filter->predicate(index, index + count, buffer.keep, filter->ctx);
            if (status)
                return status;
        } else {
            mask = fj_read_block(&filter->mask, index, count, filter->mask.type, buffer.mask);
        }
        leaf->selected_count +=
            kernels->build_bitmap(mask, count, fj_type_is_float(filter->mask.type),
                                  leaf->bitmap + (index - leaf->begin) / WORD_BITS);
    }
    return FJ_OK;
}

/* Records of any size, with one memmove() for each run of set bits. */
static void compact_records(const filter_state *filter, const selection *leaf, char *destination)
{
    size_t size = filter->element_size, word_count = fj_div_up(leaf->end - leaf->begin, WORD_BITS);
    const char *source = (const char *)filter->values.data + leaf->begin * size;
    for (size_t i = 0; i < word_count; i++) {
        for (uint64_t word = leaf->bitmap[i]; word != 0;) {
            uint64_t later_runs = word & (word + (word & -word));
            size_t run_begin = (size_t)__builtin_ctzll(word);
            size_t run_end = WORD_BITS - (size_t)__builtin_clzll(word ^ later_runs);
            size_t byte_count = (run_end - run_begin) * size;
            memmove(destination, source + (i * WORD_BITS + run_begin) * size, byte_count);
            destination += byte_count;
            word = later_runs;
        }
    }
}

/* Views of any layout, and an output that is too short, through a staging buffer. */
static void compact_staged(const filter_state *filter, const selection *leaf, const fj_array *out,
                           size_t out_offset)
{
    uint64_t staging_buffer[CHUNK_LENGTH];
    fj_type type = filter->values.type;
    size_t capacity = fj_view_get_count(out);
    for (size_t index = leaf->begin; index < leaf->end && out_offset < capacity;
         index += CHUNK_LENGTH) {
        const uint64_t *bitmap = leaf->bitmap + (index - leaf->begin) / WORD_BITS;
        size_t count = FJ_MIN_OF(CHUNK_LENGTH, leaf->end - index), selected_count = 0;
        for (size_t i = 0; i * WORD_BITS < count; i++)
            selected_count += (size_t)__builtin_popcountll(bitmap[i]);
        if (filter->writes_indices)
            get_kernels(type)->compact_indices(index, bitmap, selected_count,
                                               (char *)staging_buffer);
        else
            get_kernels(type)->compact(
                fj_read_block_unaligned(&filter->values, index, count, type, staging_buffer),
                (ptrdiff_t)filter->element_size, bitmap, selected_count, (char *)staging_buffer);
        fj_view_scatter(out, out_offset, FJ_MIN_OF(selected_count, capacity - out_offset),
                        staging_buffer);
        out_offset += selected_count;
    }
}

static bool has_element_kernels(const filter_state *filter)
{
    return filter->element_size == fj_get_type_size(filter->values.type);
}

static void compact_selection(const filter_state *filter, const selection *leaf,
                              const fj_array *out, size_t out_offset)
{
    const fj_array *values = &filter->values;
    if (leaf->selected_count == 0)
        return;
    if (!has_element_kernels(filter))
        compact_records(filter, leaf, fj_view_get_address(out, out_offset));
    else if (values->rows != 1 || !fj_view_is_contiguous(out) ||
             out_offset + leaf->selected_count > out->columns)
        compact_staged(filter, leaf, out, out_offset);
    else if (filter->writes_indices)
        get_kernels(values->type)
            ->compact_indices(leaf->begin, leaf->bitmap, leaf->selected_count,
                              fj_view_get_address(out, out_offset));
    else
        get_kernels(values->type)
            ->compact(fj_view_get_address(values, leaf->begin), values->stride, leaf->bitmap,
                      leaf->selected_count, fj_view_get_address(out, out_offset));
}

/* Copies as many of `count` contiguous elements as fit in the output. */
static void copy_to_output(const filter_state *filter, const void *elements, size_t count,
                           size_t out_offset)
{
    size_t capacity = fj_view_get_count(&filter->out);
    if (out_offset >= capacity)
        return;
    if (has_element_kernels(filter))
        fj_view_scatter(&filter->out, out_offset, FJ_MIN_OF(count, capacity - out_offset),
                        elements);
    else
        memcpy(fj_view_get_address(&filter->out, out_offset), elements,
               count * filter->element_size);
}

/* ---- Leaves ---- */

/* Without a table, leaves compact in turn. A call that is expected to be short may thus still
 * evaluate its predicate in parallel. */
static int filter_chained_leaf(size_t begin, size_t end, void *ctx)
{
    filter_state *filter = ctx;
    FJ_SMALL_BUFFER(buffer, STACK_BITMAP_BYTES);
    selection leaf = {.begin = begin, .end = end};
    leaf.bitmap =
        fj_small_buffer_allocate(&buffer, fj_div_up(end - begin, WORD_BITS), sizeof *leaf.bitmap);
    int status = leaf.bitmap ? build_selection(filter, &leaf) : FJ_ENOMEM;
    if (status || (status = (fj_is_serial_leaf()
                                 ? FJ_OK
                                 : fj_wait_for_turn(filter->call, &filter->sequencer, begin))))
        return status;
    compact_selection(filter, &leaf, &filter->out, filter->kept_count);
    filter->kept_count += leaf.selected_count;
    fj_end_leaf_turn(&filter->sequencer, end);
    return FJ_OK;
}

/* `bitmaps` has whole words for each block from `first_block` on. */
static selection get_block_selection(const filter_state *filter, size_t first_block, size_t block,
                                     uint64_t *bitmaps)
{
    size_t length = filter->block_length, begin = block * length;
    return (selection){begin, begin + FJ_MIN_OF(length, fj_view_get_count(&filter->values) - begin),
                       bitmaps + (block - first_block) * fj_div_up(length, WORD_BITS)};
}

static bool add_count(void *ctx, size_t block, void *carry, const void *total)
{
    if (total) {
        *(size_t *)carry += *(const size_t *)total;
        return true;
    }
    uint64_t bitmap[MAX_BLOCK_LENGTH / WORD_BITS];
    selection late_block = get_block_selection(ctx, block, block, bitmap);
    build_selection(ctx, &late_block);
    *(size_t *)carry += late_block.selected_count;
    return true;
}

static size_t *get_block_count(const filter_state *filter, size_t block)
{
    return fj_get_block_total(&filter->table, block);
}

static void compact_blocks(const filter_state *filter, fj_range blocks, uint64_t *bitmaps,
                           const fj_array *out, size_t out_offset)
{
    for (size_t block = blocks.begin; block < blocks.end; block++) {
        selection part = get_block_selection(filter, blocks.begin, block, bitmaps);
        part.selected_count = *get_block_count(filter, block);
        compact_selection(filter, &part, out, out_offset);
        out_offset += part.selected_count;
    }
}

static void publish_consumed(const filter_state *filter, fj_range blocks)
{
    for (size_t block = blocks.begin; block < blocks.end; block++)
        fj_publish_block(&filter->table, block, BLOCK_IS_CONSUMED);
}

static int compact_in_place(const filter_state *filter, fj_range blocks, uint64_t *bitmaps,
                            size_t selected_count, size_t out_offset)
{
    const fj_look_back *table = &filter->table;
    fj_range overwritten = {
        FJ_MAX_OF(out_offset / filter->block_length, table->first_block),
        FJ_MIN_OF(fj_div_up(out_offset + selected_count, filter->block_length), blocks.begin)};
    while (overwritten.begin < overwritten.end &&
           (selected_count == 0 ||
            fj_has_block_published(table, overwritten.begin, BLOCK_IS_CONSUMED)))
        overwritten.begin++;

    FJ_HEAP_BUFFER(buffer);
    fj_array staged = fj_array_strided(nullptr, selected_count, filter->values.type,
                                       (ptrdiff_t)filter->element_size);
    if (overwritten.begin < overwritten.end &&
        selected_count <= MAX_BUFFER_BYTES / filter->element_size)
        staged.data = fj_small_buffer_allocate(&buffer, selected_count, filter->element_size);
    if (staged.data) {
        compact_blocks(filter, blocks, bitmaps, &staged, 0);
        publish_consumed(filter, blocks);
    }
    for (size_t block = overwritten.begin; block < overwritten.end; block++) {
        int status = fj_wait_for_block(table, block, BLOCK_IS_CONSUMED);
        if (status)
            return status;
    }
    if (staged.data) {
        copy_to_output(filter, staged.data, selected_count, out_offset);
    } else {
        compact_blocks(filter, blocks, bitmaps, &filter->out, out_offset);
        publish_consumed(filter, blocks);
    }
    return FJ_OK;
}

static int filter_blocks(const filter_state *filter, fj_range blocks)
{
    FJ_SMALL_BUFFER(bitmap_buffer, STACK_BITMAP_BYTES);
    uint64_t *bitmaps =
        fj_small_buffer_allocate(&bitmap_buffer, blocks.end - blocks.begin,
                                 fj_div_up(filter->block_length, WORD_BITS) * sizeof *bitmaps);
    if (!bitmaps)
        return FJ_ENOMEM;
    int status;
    for (size_t block = blocks.begin; block < blocks.end; block++) {
        selection part = get_block_selection(filter, blocks.begin, block, bitmaps);
        if ((status = build_selection(filter, &part)))
            return status;
        *get_block_count(filter, block) = part.selected_count;
        fj_publish_block(&filter->table, block, FJ_BLOCK_HAS_TOTAL);
    }
    size_t out_offset;
    if ((status = fj_look_back_for_carry(&filter->table, 0, blocks.begin, &out_offset)))
        return status;
    size_t out_end = out_offset;
    for (size_t block = blocks.begin; block < blocks.end; block++)
        *(size_t *)fj_get_block_prefix(&filter->table, block) = out_end +=
            *get_block_count(filter, block);
    fj_publish_block(&filter->table, blocks.end - 1, FJ_BLOCK_HAS_PREFIX);
    if (filter->is_in_place)
        return compact_in_place(filter, blocks, bitmaps, out_end - out_offset, out_offset);
    compact_blocks(filter, blocks, bitmaps, &filter->out, out_offset);
    return FJ_OK;
}

static int filter_leaf(size_t begin, size_t end, void *ctx)
{
    filter_state *filter = ctx;
    size_t end_block = fj_div_up(end, filter->block_length);
    if (!fj_is_serial_leaf())
        return filter_blocks(filter, (fj_range){begin / filter->block_length, end_block});
    fj_skip_blocks(&filter->table, end_block);
    return filter_chained_leaf(begin, end, filter);
}

/* ---- Calls ---- */

/* A predicate's cost may be uneven, so even a few threads get several blocks each. */
static size_t select_block_length(const filter_state *filter, size_t count, size_t thread_count)
{
    size_t length = filter->call->opts->grain;
    if (length == 0)
        length = FJ_MIN_OF(
            fj_div_up(count, filter->predicate ? FJ_MAX_OF(thread_count, 16) : thread_count),
            filter->writes_indices ? MAX_BLOCK_LENGTH
                                   : fj_div_up(MAX_BLOCK_BYTES, filter->element_size));
    length = FJ_MIN_OF(length, MAX_BLOCK_LENGTH);
    return filter->predicate && (length < WORD_BITS || filter->call->opts->grain != 0)
               ? length
               : fj_div_up(length, WORD_BITS) * WORD_BITS;
}

static int run_filter_job(filter_state *filter)
{
    fj_job job = {.end = fj_view_get_count(&filter->values),
                  .leaf = filter_chained_leaf,
                  .ctx = filter,
                  .site = (uintptr_t)filter->predicate,
                  .is_ordered = true};
    if (!filter->predicate) {
        job.site = (uintptr_t)get_kernels(filter->values.type)->compact;
        job.site_variant = filter->writes_indices;
        job.cost_ns = 0.2F;
        job.block = WORD_BITS;
    }
    unsigned thread_count = fj_get_useful_thread_count(filter->call, &job);
    if (job.end == 0 || thread_count == 1)
        return fj_run(filter->call, &job);

    filter->block_length = select_block_length(filter, job.end, thread_count);
    filter->table.call = filter->call;
    filter->table.carry = &filter->kept_count;
    filter->table.carry_size = filter->table.total_size = sizeof filter->kept_count;
    filter->table.add_total = add_count;
    FJ_SMALL_BUFFER(buffer, STACK_TABLE_BYTES);
    if (!fj_look_back_allocate(&filter->table, &buffer, fj_div_up(job.end, filter->block_length),
                               thread_count))
        return fj_run(filter->call, &job);
    job.leaf = filter_leaf;
    job.block = filter->block_length;
    job.thread_count = filter->predicate ? 0 : thread_count;
    return fj_look_back_run(&filter->table, job);
}

static int run_filter(filter_state *filter, size_t *kept)
{
    int status = run_filter_job(filter);
    if (status)
        return fj_call_end(filter->call, status);
    size_t capacity = fj_view_get_count(&filter->out);
    *kept = filter->kept_count;
    if (*kept > capacity)
        return fj_call_fail(filter->call, FJ_ERANGE,
                            filter->writes_indices
                                ? "index has %zu elements, but values has %zu nonzero ones"
                                : "out has %zu elements, but mask selects %zu",
                            capacity, *kept);
    return FJ_OK;
}

/* Whether each index that both views have maps to the same bytes in both. */
static bool is_same_view(const fj_array *a, const fj_array *b)
{
    return a->data == b->data && fj_get_type_size(a->type) == fj_get_type_size(b->type) &&
           (a->stride == b->stride || fj_view_get_count(a) == 1 || fj_view_get_count(b) == 1) &&
           (a->rows == 1 ? b->rows == 1 : b->columns == a->columns && b->pitch == a->pitch);
}

int fj_filter(fj_array values, fj_array mask, fj_array out, size_t *kept, const fj_opts *opts)
{
    FJ_SCOPED_CALL call;
    int status = fj_call_begin(&call, "fj_filter", opts, FJ_ANY_ORDER);
    if (status || (status = fj_view_check(&call, "values", &values, FJ_INPUT)) ||
        (status = fj_view_check(&call, "mask", &mask, FJ_INPUT)) ||
        (status = fj_view_check(&call, "out", &out, FJ_OUTPUT)) ||
        (status = fj_check_equal_counts(&call, "mask", &mask, "values", &values)))
        return status;
    if (!kept)
        return fj_call_fail(&call, FJ_EINVAL, "kept is NULL");
    if (fj_type_is_float(mask.type))
        return fj_call_fail(&call, FJ_EINVAL, "mask has type %s, but must have an integer type",
                            fj_type_name(mask.type));
    if (out.type != values.type)
        return fj_call_fail(&call, FJ_EINVAL,
                            "out has type %s, but must have the type of values (%s)",
                            fj_type_name(out.type), fj_type_name(values.type));

    filter_state filter = {.call = &call,
                           .mask = fj_view_flatten(mask),
                           .values = fj_view_flatten(values),
                           .out = fj_view_flatten(out),
                           .element_size = fj_get_type_size(values.type)};
    filter.is_in_place = is_same_view(&filter.out, &filter.values);
    /* `out` may also be `mask`, because a block is published after its mask has been read. */
    bool overwrites_mask = is_same_view(&filter.out, &filter.mask);
    filter.table.has_fallback = !overwrites_mask;
    fj_array kept_view = FJ_SCALAR(kept);
    if ((status = fj_check_no_overlap(&call, "kept", &kept_view, "values", &values)) ||
        (status = fj_check_no_overlap(&call, "kept", &kept_view, "mask", &mask)) ||
        (!filter.is_in_place &&
         (status = fj_check_no_overlap(&call, "out", &out, "values", &values))) ||
        (!overwrites_mask && (status = fj_check_no_overlap(&call, "out", &out, "mask", &mask))))
        return status;
    return run_filter(&filter, kept);
}

int fj_filter_with(const void *records, size_t count, size_t size, fj_keep_fn predicate, void *ctx,
                   void *out, size_t *kept, const fj_opts *opts)
{
    FJ_SCOPED_CALL call;
    int status = fj_call_begin(&call, "fj_filter_with", opts, FJ_ANY_ORDER);
    if (status)
        return status;
    if (!predicate || !kept)
        return fj_call_fail(&call, FJ_EINVAL, "%s is NULL", kept ? "predicate" : "kept");
    if (size == 0)
        return fj_call_fail(&call, FJ_EINVAL, "size is 0, but must be at least 1");
    size_t byte_count;
    if (ckd_mul(&byte_count, count, size) || byte_count > PTRDIFF_MAX)
        return fj_call_fail(&call, FJ_EINVAL, "count x size (%zu x %zu) exceeds PTRDIFF_MAX", count,
                            size);
    fj_array in_bytes = FJ_BYTES(records, byte_count), out_bytes = FJ_BYTES(out, byte_count);
    fj_array kept_view = FJ_SCALAR(kept);
    if ((status = fj_view_check(&call, "records", &in_bytes, FJ_INPUT)) ||
        (status = fj_view_check(&call, "out", &out_bytes, FJ_OUTPUT)) ||
        (status = fj_check_no_overlap(&call, "kept", &kept_view, "records", &in_bytes)) ||
        (out != records &&
         (status = fj_check_no_overlap(&call, "out", &out_bytes, "records", &in_bytes))))
        return status;

    bool has_kernel = size <= sizeof(uint64_t) && (size & (size - 1)) == 0;
    fj_type type = fj_get_unsigned_type(has_kernel ? size : 1);
    filter_state filter = {.call = &call,
                           .mask.type = FJ_U8,
                           .predicate = predicate,
                           .ctx = ctx,
                           .values = fj_array_strided(in_bytes.data, count, type, (ptrdiff_t)size),
                           .out = fj_array_strided(out, count, type, (ptrdiff_t)size),
                           .element_size = size,
                           .is_in_place = out == records};
    return run_filter(&filter, kept);
}

int fj_find_nonzero(fj_array values, fj_array index, size_t *index_count, const fj_opts *opts)
{
    FJ_SCOPED_CALL call;
    int status = fj_call_begin(&call, "fj_find_nonzero", opts, FJ_ANY_ORDER);
    if (status || (status = fj_view_check(&call, "values", &values, FJ_INPUT)) ||
        (status = fj_check_index_output(&call, &index, "values", &values)))
        return status;
    if (!index_count)
        return fj_call_fail(&call, FJ_EINVAL, "index_count is NULL");
    fj_array count_view = FJ_SCALAR(index_count);
    if ((status = fj_check_no_overlap(&call, "index_count", &count_view, "values", &values)))
        return status;
    filter_state filter = {
        .call = &call,
        .mask = fj_view_flatten(values),
        .values = {.rows = 1, .columns = fj_view_get_count(&values), .type = index.type},
        .out = fj_view_flatten(index),
        .element_size = fj_get_type_size(index.type),
        .writes_indices = true,
        .table.has_fallback = true};
    return run_filter(&filter, index_count);
}
