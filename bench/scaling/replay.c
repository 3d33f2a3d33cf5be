/* A discrete-event simulation of core/loop/parallel_loop.c: the tree of helper tasks, range
 * stealing, the counter of an ordered job, and waits on a sequencer. */
#include "bench/scaling/replay.h"

#include <math.h>

#include "core/base/spin_lock.h"

/* The latencies that docs/tuning.md states. */
enum {
    CACHE_MISS_NS = 250,
    WAKEUP_NS = 25 * FJ_US,
    INITIAL_RANGE_NS = 10,
    SPINNING_START_NS = 600,
    PARKED_START_NS = 2 * WAKEUP_NS,
    JOIN_NS = 600,
    STEAL_NS = 2 * CACHE_MISS_NS,   /* the bitmap and the victim's range */
    HANDOFF_NS = 2 * CACHE_MISS_NS, /* the turn and the data that it guards */
};

typedef struct virtual_thread {
    double start_ns, now_ns;
    size_t next_leaf, end_leaf;
} virtual_thread;

static unsigned get_parent(unsigned thread)
{
    return (thread - 1) / 2;
}

double get_leaf_ns(const job_record *job, size_t leaf_index)
{
    const leaf_step *step = &job->steps[job->leaves[leaf_index].first_step];
    double total_ns = step->duration_ns;
    while (step->kind != STEP_ENDS_LEAF)
        total_ns += (++step)->duration_ns;
    return total_ns;
}

static virtual_thread *find_earliest_thread(virtual_thread *threads, unsigned count)
{
    virtual_thread *earliest = threads;
    for (unsigned index = 1; index < count; index++)
        if (threads[index].now_ns < earliest->now_ns)
            earliest = &threads[index];
    return earliest;
}

/* When a thread that waits from `wait_ns` resumes, after an event at `event_ns`. */
static double get_resume_ns(double wait_ns, double event_ns, double latency_ns)
{
    return fmax(wait_ns, event_ns + latency_ns) + (event_ns - wait_ns > FJ_SPIN_NS ? WAKEUP_NS : 0);
}

/* ---- Range stealing ---- */

/* Moves the back half of a pseudo-random victim's blocks, as whole leaves. One must remain. */
static void steal_leaves(const job_record *job, virtual_thread *threads, virtual_thread *thief,
                         size_t seed)
{
    unsigned count = job->plan.thread_count, index = (unsigned)(seed * 2654435761U % count);
    while (threads[index].next_leaf == threads[index].end_leaf)
        index = (index + 1) % count;
    virtual_thread *victim = &threads[index];
    size_t split = victim->end_leaf - 1;
    size_t middle_block = (job->leaves[victim->next_leaf].first_block +
                           job->leaves[split].first_block + job->leaves[split].block_count) /
                          2;
    while (split > victim->next_leaf + 1 && job->leaves[split - 1].first_block >= middle_block)
        split--;
    thief->end_leaf = victim->end_leaf;
    thief->next_leaf = victim->end_leaf = split;
    thief->now_ns += STEAL_NS;
}

/* Both functions return the time at which the last leaf is claimed. */
static double replay_unordered_leaves(const job_record *job, virtual_thread *threads)
{
    for (size_t index = job->leaf_count; index-- != 0;) {
        virtual_thread *owner = &threads[job->leaves[index].slot];
        owner->end_leaf = FJ_MAX_OF(owner->end_leaf, index + 1);
        owner->next_leaf = index;
    }
    double claim_ns = 0;
    for (size_t claimed_count = 0; claimed_count < job->leaf_count; claimed_count++) {
        virtual_thread *thread = find_earliest_thread(threads, job->plan.thread_count);
        claim_ns = thread->now_ns;
        if (thread->next_leaf == thread->end_leaf)
            steal_leaves(job, threads, thread, claimed_count);
        thread->now_ns += get_leaf_ns(job, thread->next_leaf++);
    }
    return claim_ns;
}

/* ---- Ordered jobs ---- */

/* When the sequencer reached the turn that `wait` needs, or 0 if that was long before. */
static double find_advance_ns(const job_record *job, const leaf_step *wait)
{
    enum { MAX_SEARCH_LENGTH = 8 * MAX_THREAD_COUNT };
    double advance_ns = 0;
    for (const leaf_step *step = wait; step != job->steps && wait - step < MAX_SEARCH_LENGTH;) {
        step--;
        if (step->kind != STEP_ADVANCES || step->sequencer != wait->sequencer)
            continue;
        if (step->turn < wait->turn)
            break;
        advance_ns = step->end_ns;
    }
    return advance_ns;
}

/* A leaf that uses no sequencer is taken to look back over a tree of earlier leaves' totals, with
 * one cache miss for each level. */
static double replay_ordered_leaf(job_record *job, leaf_step *step, double now_ns)
{
    unsigned thread_count = job->plan.thread_count;
    if (step->kind == STEP_ENDS_LEAF)
        now_ns += CACHE_MISS_NS * ceil(log2(thread_count));
    for (;; step++) {
        step->end_ns = now_ns += step->duration_ns;
        if (step->kind == STEP_ENDS_LEAF)
            return now_ns;
        if (step->kind == STEP_WAITS && thread_count > 1)
            now_ns = get_resume_ns(now_ns + HANDOFF_NS, find_advance_ns(job, step), HANDOFF_NS);
    }
}

/* Claims are serialized, because each moves the cache line of one counter. */
static double replay_ordered_leaves(job_record *job, virtual_thread *threads)
{
    double claim_ns = 0;
    const virtual_thread *last_claimant = threads;
    for (size_t index = 0; index < job->leaf_count; index++) {
        virtual_thread *thread = find_earliest_thread(threads, job->plan.thread_count);
        claim_ns = fmax(claim_ns, thread->now_ns) + (thread == last_claimant ? 0 : CACHE_MISS_NS);
        last_claimant = thread;
        thread->now_ns =
            replay_ordered_leaf(job, &job->steps[job->leaves[index].first_step], claim_ns);
    }
    return claim_ns;
}

/* ---- The tree of helper tasks ---- */

double replay_job(job_record *job, double start_ns, worker_states *workers)
{
    static virtual_thread threads[MAX_THREAD_COUNT];
    unsigned count = job->plan.thread_count;
    bool is_ordered = job->plan.job.is_ordered;
    start_ns += is_ordered ? 0 : INITIAL_RANGE_NS * count;
    threads[0] = (virtual_thread){start_ns, start_ns};
    for (unsigned index = 1; index < count; index++) {
        double spawn_ns = threads[get_parent(index)].start_ns;
        bool is_parked = spawn_ns - workers->idle_since_ns[index] > FJ_SPIN_NS;
        double ready_ns = spawn_ns + (is_parked ? PARKED_START_NS : SPINNING_START_NS);
        threads[index] = (virtual_thread){ready_ns, ready_ns};
    }
    double last_claim_ns =
        is_ordered ? replay_ordered_leaves(job, threads) : replay_unordered_leaves(job, threads);

    /* A helper that has not started when its parent runs out of leaves is dequeued, not joined. */
    for (unsigned index = count; index-- > 1;) {
        virtual_thread *helper = &threads[index], *parent = &threads[get_parent(index)];
        if (helper->start_ns <= last_claim_ns)
            parent->now_ns = get_resume_ns(parent->now_ns, helper->now_ns, JOIN_NS);
        if (parent->start_ns <= last_claim_ns)
            workers->idle_since_ns[index] = helper->now_ns;
    }
    return threads[0].now_ns;
}
