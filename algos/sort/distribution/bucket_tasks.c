/* The recursion step of a sample sort: small buckets take one thread each, and then each large
 * bucket takes all threads. */
#include "algos/sort/distribution/bucket_tasks.h"

#include "algos/common/arena.h"
#include "algos/sort/keys/sorter.h"

/* The records that one thread copies in the time that it sorts one. */
enum { COPIES_PER_SORTED_KEY = 8 };

typedef struct bucket_run {
    fj_call *call;
    const fj_bucket_job *job;
    size_t max_serial_count;
    size_t sort_scratch_capacity, slot_capacity; /* in 64-bit keys */
    uint64_t *scratch;
} bucket_run;

static bool is_only_copied(const fj_bucket_job *job, size_t bucket)
{
    /* Relaxed: an earlier job has set the flags. */
    return job->is_sorted && atomic_load_explicit(&job->is_sorted[bucket], memory_order_relaxed);
}

static fj_bucket_task make_task(const bucket_run *run, size_t bucket)
{
    const size_t *starts = run->job->starts;
    size_t count = starts[bucket + 1] - starts[bucket];
    size_t max_count = run->max_serial_count;
    if (is_only_copied(run->job, bucket))
        max_count = FJ_MIN_OF(COPIES_PER_SORTED_KEY * max_count, (size_t)FJ_MAX_SERIAL_COUNT);
    return (fj_bucket_task){run->call, bucket, starts[bucket], count,
                            .is_serial = count <= max_count};
}

static int process_small_buckets(size_t begin, size_t end, void *ctx)
{
    const bucket_run *run = ctx;
    fj_serial_call serial_call;
    fj_begin_serial_call(&serial_call, run->call);
    int status = FJ_OK;
    for (size_t bucket = begin; bucket < end && !status; bucket++) {
        fj_bucket_task task = make_task(run, bucket);
        if (!task.is_serial)
            continue;
        task.call = &serial_call.call;
        if (run->scratch) {
            uint64_t *scratch = run->scratch + fj_slot() * run->slot_capacity;
            task.sort_scratch = scratch;
            task.sort_scratch_capacity = run->sort_scratch_capacity;
            task.packed_keys = scratch + run->sort_scratch_capacity;
        }
        status = run->job->process(run->job->ctx, &task);
    }
    return status;
}

/* `max_count` is the size of the largest small bucket that is sorted. */
static int run_small_buckets(bucket_run *run, size_t max_count, unsigned thread_count,
                             fj_progress_range progress)
{
    size_t bucket_count = run->job->bucket_count, total_count = run->job->starts[bucket_count];
    /* More threads would only wait for the largest bucket. This also bounds the scratch. */
    thread_count =
        (unsigned)FJ_MIN_OF(thread_count, fj_div_up(total_count, FJ_MAX_OF(max_count, 1)));
    FJ_HEAP_BUFFER(memory);
    if (run->job->needs_scratch) {
        run->sort_scratch_capacity = fj_get_scratch_capacity(max_count);
        run->slot_capacity = fj_round_up_to_cache_line(run->sort_scratch_capacity + max_count);
        run->scratch =
            fj_small_buffer_allocate(&memory, thread_count * run->slot_capacity, sizeof(uint64_t));
        if (!run->scratch)
            return FJ_ENOMEM;
    }
    size_t min_cost = total_count / FJ_MAX_OF(bucket_count, 1) / COPIES_PER_SORTED_KEY;
    return fj_run(run->call, &(fj_job){.end = bucket_count,
                                       .leaf = process_small_buckets,
                                       .ctx = run,
                                       .cost_ns = 4,
                                       .elements_per_index = FJ_MAX_OF(max_count / 2, min_cost) + 1,
                                       .grain = 1, /* the costs are too uneven for the tuner */
                                       .progress = progress,
                                       .thread_count = thread_count});
}

int fj_process_buckets(fj_call *call, const fj_bucket_job *job)
{
    size_t bucket_count = job->bucket_count, max_count = 0, done_count = 0;
    unsigned thread_count = fj_get_sort_thread_count(call, job->starts[bucket_count]);
    bucket_run run = {
        call, job,
        fj_choose_max_serial_count(job->starts, bucket_count, job->is_sorted, thread_count)};
    for (size_t bucket = 0; bucket < bucket_count; bucket++) {
        fj_bucket_task task = make_task(&run, bucket);
        if (task.is_serial && !is_only_copied(job, bucket))
            max_count = FJ_MAX_OF(max_count, task.count);
        done_count += task.is_serial ? task.count : 0;
    }
    double total = (double)job->starts[bucket_count];
    int status = run_small_buckets(&run, max_count, thread_count,
                                   fj_slice_progress(job->progress, 0, (double)done_count / total));
    for (size_t bucket = 0; bucket < bucket_count && !status; bucket++) {
        fj_bucket_task task = make_task(&run, bucket);
        if (task.is_serial)
            continue;
        task.progress = fj_slice_progress(job->progress, (double)done_count / total,
                                          (double)(done_count + task.count) / total);
        done_count += task.count;
        status = job->process(job->ctx, &task);
    }
    return status;
}
