/* fj_partition_records: a stable counting sort. Many groups take two passes, as in an MSD radix
 * sort: the first distributes by the groups' high bits, and the second finishes each bucket. */
#include <fj/sort.h>

#include <inttypes.h>

#include "algos/common/block_io.h"
#include "algos/common/discard.h"
#include "algos/common/overlap.h"
#include "algos/common/record_copy.h"
#include "algos/common/scalar.h"
#include "algos/sort/distribution/bucket_tasks.h"
#include "algos/sort/distribution/distribute.h"
#include "algos/sort/indirect/permute.h"
#include "algos/sort/keys/sorter.h"

enum {
    BATCH_LENGTH = FJ_DISTRIBUTION_BATCH_LENGTH,
    FIRST_PASS_BITS = 10,
    MIN_TWO_PASS_COUNT = 1 << 17,
    PREFETCH_DISTANCE = 2048 /* in bytes */
};

constexpr size_t MAX_GROUP_COUNT = (size_t)1 << 32;

/* One pass over records whose groups should be in [first_group, first_group + group_count). */
typedef struct partition_pass {
    fj_array groups;
    const char *records;
    size_t record_size, record_stride;
    size_t first_group, group_count;
    /* If not 0, a bucket has 2^shift groups, and each record is followed by its 32-bit group. */
    unsigned shift;
    char *out; /* the call's, of which this pass writes records from first_index on */
    size_t first_index;
    const fj_array *offsets;
    const size_t *bucket_starts;
} partition_pass;

/* Returns false if a group is out of range. */
static bool read_groups(const partition_pass *pass, fj_record_batch batch,
                        uint32_t *restrict groups)
{
    fj_prefetch_block(&pass->groups, batch.begin, batch.count, PREFETCH_DISTANCE);
    uint32_t invalid_bits = 0;
    uint32_t narrow_buffer[BATCH_LENGTH];
    const uint32_t *narrow = narrow_buffer;
    if (fj_get_type_size(pass->groups.type) <= sizeof *groups) {
        narrow = fj_read_block(&pass->groups, batch.begin, batch.count, FJ_U32, narrow_buffer);
    } else {
        uint64_t buffer[BATCH_LENGTH];
        const uint64_t *wide =
            fj_read_block(&pass->groups, batch.begin, batch.count, FJ_U64, buffer);
        for (size_t i = 0; i < batch.count; i++) {
            narrow_buffer[i] = (uint32_t)wide[i];
            invalid_bits |= (uint32_t)(wide[i] >> 32);
        }
    }
    /* A negative group exceeds its type's maximum. */
    uint32_t first = (uint32_t)pass->first_group;
    uint32_t max_offset =
        (uint32_t)FJ_MIN_OF(pass->group_count - 1, fj_get_integer_max(pass->groups.type));
#pragma GCC unroll 4
    for (size_t i = 0; i < batch.count; i++) {
        groups[i] = narrow[i] - first;
        invalid_bits |= groups[i] > max_offset;
    }
    return invalid_bits == 0;
}

static void shift_groups(const partition_pass *pass, fj_record_batch batch)
{
    unsigned shift = pass->shift;
    for (size_t i = 0; shift != 0 && i < batch.count; i++)
        batch.buckets[i] >>= shift;
}

static int classify_batch(void *ctx, fj_record_batch batch)
{
    if (!read_groups(ctx, batch, batch.buckets))
        return FJ_ERANGE;
    shift_groups(ctx, batch);
    return FJ_OK;
}

static const void *load_batch(void *ctx, fj_record_batch batch, void *staging)
{
    const partition_pass *pass = ctx;
    size_t size = pass->record_size, stride = size + (pass->shift ? sizeof(uint32_t) : 0);
    const char *records = pass->records + batch.begin * pass->record_stride;
    read_groups(pass, batch, batch.buckets);
    if (pass->shift == 0 && pass->record_stride == size)
        return records;
    fj_copy_strided(staging, stride, records, pass->record_stride, batch.count, size);
    if (pass->shift != 0)
        fj_copy_strided((char *)staging + size, stride, batch.buckets, sizeof(uint32_t),
                        batch.count, sizeof(uint32_t));
    shift_groups(pass, batch);
    return staging;
}

/* Writes the end offsets of the pass's groups [begin, end). */
static int write_offsets(size_t begin, size_t end, void *ctx)
{
    const partition_pass *pass = ctx;
    for (; begin < end; begin += BATCH_LENGTH) {
        uint64_t offsets[BATCH_LENGTH];
        size_t count = FJ_MIN_OF(end - begin, BATCH_LENGTH);
        for (size_t i = 0; i < count; i++)
            offsets[i] = pass->first_index + pass->bucket_starts[begin + i + 1];
        fj_write_block(pass->offsets, pass->first_group + begin + 1, count, FJ_U64, offsets);
    }
    return FJ_OK;
}

static fj_distribution make_distribution(fj_call *call, partition_pass *pass)
{
    size_t count = fj_view_get_count(&pass->groups);
    return (fj_distribution){
        .call = call,
        .count = count,
        .record_size = pass->record_size + (pass->shift ? sizeof(uint32_t) : 0),
        .bucket_count = ((pass->group_count - 1) >> pass->shift) + 1,
        .thread_count = count < 4096 ? 1 : fj_get_sort_thread_count(call, count),
        .classify = classify_batch,
        .load = load_batch,
        .ctx = pass};
}

static int run_last_pass(fj_call *call, partition_pass pass, fj_progress_range progress)
{
    fj_distribution distribution = make_distribution(call, &pass);
    FJ_SMALL_BUFFER(memory, FJ_SORT_STACK_BUFFER_BYTES);
    int status = fj_count_buckets(&distribution, &memory, fj_slice_progress(progress, 0, 0.25));
    if (!status && distribution.count != 0)
        status = fj_scatter_records(&distribution, pass.out + pass.first_index * pass.record_size,
                                    fj_slice_progress(progress, 0.25, 1));
    pass.bucket_starts = distribution.bucket_starts;
    return status ? status
                  : fj_run(call, &(fj_job){.end = pass.group_count,
                                           .leaf = write_offsets,
                                           .ctx = &pass,
                                           .cost_ns = 0.5F,
                                           .progress = fj_slice_progress(progress, 1, 1)});
}

/* The context is the first pass, with its output as `records`. */
static int finish_bucket(void *ctx, const fj_bucket_task *task)
{
    const partition_pass *first_pass = ctx;
    partition_pass pass = *first_pass;
    pass.records += task->begin * pass.record_stride;
    pass.groups = fj_array_strided((char *)pass.records + pass.record_size, task->count, FJ_U32,
                                   (ptrdiff_t)pass.record_stride);
    pass.first_group = task->bucket << pass.shift;
    pass.group_count = FJ_MIN_OF(pass.group_count - pass.first_group, (size_t)1 << pass.shift);
    pass.first_index = task->begin;
    pass.shift = 0;
    return run_last_pass(task->call, pass, task->progress);
}

static int run_two_passes(fj_call *call, partition_pass pass)
{
    pass.shift = (unsigned)(64 - __builtin_clzll(pass.group_count - 1) - FIRST_PASS_BITS);
    fj_distribution distribution = make_distribution(call, &pass);
    FJ_HEAP_BUFFER(histogram_memory);
    FJ_HEAP_BUFFER(record_memory);
    char *scratch =
        fj_small_buffer_allocate(&record_memory, distribution.count, distribution.record_size);
    int status = scratch ? fj_count_buckets(&distribution, &histogram_memory,
                                            (fj_progress_range){.after = 0.9F})
                         : FJ_ENOMEM;
    if (status ||
        (status = fj_scatter_records(&distribution, scratch, (fj_progress_range){0.1F, 0.5F})))
        return status;
    pass.records = scratch;
    pass.record_stride = distribution.record_size;
    status = fj_process_buckets(call, &(fj_bucket_job){distribution.bucket_starts,
                                                       distribution.bucket_count, finish_bucket,
                                                       &pass, .progress.before = 0.5F});
    return status ? status : fj_discard_buffer(call, &record_memory, (fj_progress_range){});
}

/* Two passes do about three times the work of one. They pay if the output exceeds the cache, or if
 * the groups are so small that one pass would occupy few of the threads. */
static bool needs_two_passes(fj_call *call, const partition_pass *pass)
{
    enum { WORK_RATIO = 3, MAX_ONE_PASS_BYTES = 16 << 20, MIN_RECORDS_PER_COUNTER = 4 };
    size_t count = fj_view_get_count(&pass->groups);
    if (pass->group_count <= FJ_MAX_BUFFERED_BUCKET_COUNT || count < MIN_TWO_PASS_COUNT ||
        pass->record_size + sizeof(uint32_t) > FJ_MAX_STAGED_RECORD_SIZE)
        return false;
    size_t max_chunk_count = count / pass->group_count / MIN_RECORDS_PER_COUNTER;
    return count * pass->record_size > MAX_ONE_PASS_BYTES ||
           WORK_RATIO * max_chunk_count < fj_get_sort_thread_count(call, count);
}

/* Reports the first invalid group. If there is none, a callback returned FJ_ERANGE. */
[[gnu::cold]] static int report_invalid_group(fj_call *call, const fj_array *groups,
                                              size_t group_count)
{
    for (size_t i = 0; i < fj_view_get_count(groups); i++) {
        fj_i128 group = fj_load_scalar(fj_view_get_address(groups, i), groups->type).integer;
        if (group < 0 || group >= group_count)
            return fj_call_fail(
                call, FJ_ERANGE,
                "groups[%zu] (%s%ju) is outside [0, %zu), as offsets has %zu elements", i,
                group < 0 ? "-" : "", (uintmax_t)(group < 0 ? -group : group), group_count,
                group_count + 1);
    }
    return fj_call_end(call, FJ_ERANGE);
}

static int check_integer_view(fj_call *call, const char *name, const fj_array *view,
                              fj_access access)
{
    int status = fj_view_check(call, name, view, access);
    if (!status && fj_type_is_float(view->type))
        return fj_call_fail(call, FJ_EINVAL, "%s has type %s, but must have an integer type", name,
                            fj_type_name(view->type));
    return status;
}

static int check_arguments(fj_call *call, const fj_array *groups, const void *records,
                           size_t record_size, void *out, const fj_array *offsets)
{
    int status = check_integer_view(call, "groups", groups, FJ_INPUT);
    if (status || (status = check_integer_view(call, "offsets", offsets, FJ_OUTPUT)))
        return status;
    size_t count = fj_view_get_count(groups), offset_count = fj_view_get_count(offsets);
    if (offset_count == 0 || offset_count > MAX_GROUP_COUNT + 1)
        return fj_call_fail(call, FJ_EINVAL, "the length of offsets (%zu) is outside [1, %zu]",
                            offset_count, MAX_GROUP_COUNT + 1);
    if (count > fj_get_integer_max(offsets->type))
        return fj_call_fail(call, FJ_EINVAL,
                            "offsets has type %s, whose maximum (%" PRIu64
                            ") is below the length of groups (%zu)",
                            fj_type_name(offsets->type), fj_get_integer_max(offsets->type), count);
    if ((status = fj_check_payload(call, &(fj_sort_payload){(void *)records, count, record_size},
                                   "records", "record_size")) ||
        (status = fj_check_payload(call, &(fj_sort_payload){out, count, record_size}, "out",
                                   "record_size")))
        return status;
    fj_array input = FJ_BYTES(records, count * record_size),
             output = FJ_BYTES(out, count * record_size);
    if ((status = fj_check_no_overlap(call, "out", &output, "records", &input)) ||
        (status = fj_check_no_overlap(call, "out", &output, "groups", groups)) ||
        (status = fj_check_no_overlap(call, "offsets", offsets, "out", &output)) ||
        (status = fj_check_no_overlap(call, "offsets", offsets, "records", &input)))
        return status;
    return fj_check_no_overlap(call, "offsets", offsets, "groups", groups);
}

int fj_partition_records(fj_array groups, const void *records, size_t record_size, void *out,
                         fj_array offsets, const fj_opts *opts)
{
    fj_opts limited_opts;
    FJ_SCOPED_CALL call;
    int status = fj_call_begin(&call, "fj_partition_records", opts, FJ_ANY_ORDER);
    if (status || (status = check_arguments(&call, &groups, records, record_size, out, &offsets)))
        return status;
    size_t count = fj_view_get_count(&groups), group_count = fj_view_get_count(&offsets) - 1;
    offsets = fj_view_flatten(offsets);
    partition_pass pass = {fj_view_flatten(groups),    records,    record_size,        record_size,
                           .group_count = group_count, .out = out, .offsets = &offsets};
    fj_limit_sort_threads(&call, &limited_opts, count);
    if (group_count == 0)
        status = count == 0 ? FJ_OK : FJ_ERANGE;
    else if (needs_two_passes(&call, &pass))
        status = run_two_passes(&call, pass);
    else
        status = run_last_pass(&call, pass, (fj_progress_range){});
    if (status == FJ_ERANGE)
        return report_invalid_group(&call, &groups, group_count);
    if (!status)
        fj_write_block(&offsets, 0, 1, FJ_U64, &(uint64_t){0});
    return fj_call_end(&call, status);
}
