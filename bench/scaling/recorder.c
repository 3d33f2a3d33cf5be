/* Takes the place of fj_run_parallel_loop(), through the linker's --wrap. The drivers and
 * core/loop/job.c run unchanged, so thread counts, block lengths and grains are the real ones.
 *
 * Each slot runs the leaves of its initial range before the next slot starts. That keeps its
 * private state in the cache, as a core of its own would, and no leaf ever has to wait. */
#include "bench/scaling/recorder.h"

#include <err.h>
#include <math.h>
#include <stdlib.h>

#include "bench/scaling/clock.h"
#include "bench/scaling/replay.h"
#include "bench/scaling/wrap.h"
#include "core/loop/call.h"
#include "core/loop/slot_scratch.h"

WRAP(fj_advance_turn);
WRAP(fj_allocate_scratch);
WRAP(fj_claim_next_leaf);
WRAP(fj_free_scratch);
WRAP(fj_run_parallel_loop);
WRAP(fj_wait_for_turn);

typedef struct allocation {
    void *memory;
    size_t size;
} allocation;

static struct {
    bool is_active;
    call_profile profile;
    job_record *jobs; /* those from profile.job_count on are the previous call's */
    size_t stored_job_count, previous_job_count;
    double final_serial_ns;
    worker_states workers;
    double start_ns, now_ns; /* virtual time, which does not advance between calls */
    uint64_t interval_start_ns;
    allocation *allocations;
    size_t allocation_count, scratch_bytes;
} recorder;

/* The job that is running. */
static struct {
    fj_loop_participant participant;
    job_record record;
    const job_record *previous; /* the same job in the previous call, or nullptr */
    fj_grain_controller controller;
    size_t block_count, next_block, slot_end_block;
} current;

/* Grows an array of `count` elements, whose capacity is the next power of two, by one. */
static void *grow_array(void *array, size_t count, size_t size)
{
    if ((count & (count - 1)) == 0 && !(array = reallocarray(array, FJ_MAX_OF(2 * count, 1), size)))
        err(EXIT_FAILURE, "cannot record %zu elements", count);
    return array;
}

#define APPEND(array, count, ...)                                                                  \
    ((array) = grow_array(array, count, sizeof *(array)), (array)[(count)++] = __VA_ARGS__)

static double get_interval_ns(void)
{
    return (double)(get_cpu_ns() - recorder.interval_start_ns);
}

/* ---- Leaves ---- */

static bool is_in_recorded_leaf(void)
{
    return fj_current_participant == &current.participant;
}

static void end_step(step_kind kind, const fj_sequencer *sequencer, size_t turn)
{
    leaf_step step = {(float)get_interval_ns(), kind, sequencer, turn};
    job_record *record = &current.record;
    if (current.previous && record->step_count < current.previous->step_count)
        step.duration_ns =
            fminf(step.duration_ns, current.previous->steps[record->step_count].duration_ns);
    APPEND(record->steps, record->step_count, step);
    if (kind == STEP_ENDS_LEAF && record->plan.is_adaptive)
        fj_record_leaf(&current.controller, record->leaves[record->leaf_count - 1].block_count,
                       (uint64_t)get_leaf_ns(record, record->leaf_count - 1));
    recorder.interval_start_ns = get_cpu_ns();
}

static size_t choose_leaf_length(void)
{
    const job_record *record = &current.record;
    if (current.previous)
        return current.previous->leaves[record->leaf_count].block_count;
    size_t remaining_count = current.slot_end_block - current.next_block;
    if (!record->plan.job.is_ordered)
        return fj_get_leaf_length(current.controller.grain, remaining_count);
    remaining_count = current.block_count - current.next_block;
    size_t length =
        fj_get_ordered_leaf_length(current.controller.grain, record->plan.controller.grain,
                                   remaining_count, record->plan.thread_count);
    return FJ_MIN_OF(length, remaining_count);
}

static leaf_record begin_leaf(void)
{
    job_record *record = &current.record;
    leaf_record leaf = {current.next_block, choose_leaf_length(), record->step_count,
                        current.participant.slot};
    APPEND(record->leaves, record->leaf_count, leaf);
    current.next_block += leaf.block_count;
    recorder.interval_start_ns = get_cpu_ns();
    return leaf;
}

bool wrap_fj_claim_next_leaf(size_t *begin, size_t *end)
{
    if (!is_in_recorded_leaf())
        return real_fj_claim_next_leaf(begin, end);
    if (current.next_block >= current.slot_end_block)
        return false;
    end_step(STEP_ENDS_LEAF, nullptr, 0);
    leaf_record leaf = begin_leaf();
    const fj_job *job = &current.record.plan.job;
    *begin = job->begin + leaf.first_block * job->block;
    *end = *begin + FJ_MIN_OF(leaf.block_count * job->block, job->end - *begin);
    return true;
}

int wrap_fj_wait_for_turn(fj_call *call, fj_sequencer *sequencer, size_t turn)
{
    if (is_in_recorded_leaf())
        end_step(STEP_WAITS, sequencer, turn);
    return real_fj_wait_for_turn(call, sequencer, turn);
}

void wrap_fj_advance_turn(fj_sequencer *sequencer, size_t turn)
{
    real_fj_advance_turn(sequencer, turn);
    if (is_in_recorded_leaf())
        end_step(STEP_ADVANCES, sequencer, turn);
}

/* ---- Jobs ---- */

static void ignore_compensation(fj_loop_participant *) {}

static void run_slots(fj_call *call, const fj_loop_plan *plan)
{
    fj_loop_participant *outer = fj_current_participant;
    fj_current_participant = &current.participant;
    current.block_count = fj_div_up(plan->job.end - plan->job.begin, plan->job.block);
    current.next_block = 0;
    for (unsigned slot = 0; slot < plan->thread_count; slot++) {
        current.participant = (fj_loop_participant){slot, ignore_compensation};
        current.controller = plan->controller;
        current.slot_end_block = current.block_count * (slot + 1) / plan->thread_count;
        if (!fj_select_slot_scratch(call, slot))
            errx(EXIT_FAILURE, "cannot allocate the scratch of slot %u", slot);
        while (current.next_block < current.slot_end_block) {
            leaf_record leaf = begin_leaf();
            fj_run_leaf(call, &plan->job, leaf.first_block, leaf.block_count, plan->fp_control);
            end_step(STEP_ENDS_LEAF, nullptr, 0);
        }
    }
    fj_select_slot_scratch(call, 0);
    fj_current_participant = outer;
}

static bool is_same_plan(const fj_loop_plan *first, const fj_loop_plan *second)
{
    return first->job.leaf == second->job.leaf && first->job.begin == second->job.begin &&
           first->job.end == second->job.end && first->job.block == second->job.block &&
           first->thread_count == second->thread_count && first->is_static == second->is_static;
}

/* The last phase also takes the leaf functions that do not fit. */
static call_phase *find_phase(call_profile *profile, fj_range_fn leaf)
{
    unsigned index = 0;
    while (index < profile->phase_count && index + 1 < MAX_PHASE_COUNT &&
           profile->phases[index].leaf != leaf)
        index++;
    if (index == profile->phase_count)
        profile->phases[profile->phase_count++].leaf = leaf;
    return &profile->phases[index];
}

/* Returns what the real loop would report to the tuner. */
static fj_loop_timing add_to_profile(const job_record *record, double span_ns)
{
    const fj_loop_plan *plan = &record->plan;
    call_profile *profile = &recorder.profile;
    call_phase *phase = find_phase(profile, plan->job.leaf);
    profile->job_count++;
    profile->serial_ns += record->serial_ns;
    profile->max_thread_count = FJ_MAX_OF(profile->max_thread_count, plan->thread_count);
    phase->job_count++;
    phase->leaf_count += record->leaf_count;
    phase->max_thread_count = FJ_MAX_OF(phase->max_thread_count, plan->thread_count);
    phase->serial_ns += record->serial_ns;
    phase->span_ns += span_ns;
    double work_ns = 0;
    for (size_t index = 0; index < record->leaf_count; index++) {
        double leaf_ns = get_leaf_ns(record, index);
        work_ns += leaf_ns;
        phase->max_leaf_ns = fmax(phase->max_leaf_ns, leaf_ns);
    }
    phase->work_ns += work_ns;
    profile->parallel_work_ns += work_ns;
    /* Only the caller times a loop that is not adaptive. */
    size_t length = plan->job.end - plan->job.begin;
    size_t timed_length = plan->is_adaptive ? length : fj_div_up(length, plan->thread_count);
    return (fj_loop_timing){(uint64_t)(work_ns * (double)timed_length / (double)length),
                            timed_length};
}

static void free_record(job_record *record)
{
    free(record->leaves);
    free(record->steps);
}

static void begin_serial_interval(void)
{
    set_virtual_clock((uint64_t)recorder.now_ns);
    recorder.interval_start_ns = get_cpu_ns();
}

fj_loop_timing wrap_fj_run_parallel_loop(fj_call *call, const fj_loop_plan *plan, uint64_t now)
{
    if (!recorder.is_active)
        return real_fj_run_parallel_loop(call, plan, now);
    if (current.record.plan.thread_count != 0)
        errx(EXIT_FAILURE, "%s: a parallel job inside a leaf cannot be simulated", call->name);
    job_record *record = &current.record;
    *record = (job_record){.plan = *plan, .serial_ns = get_interval_ns()};
    if (recorder.profile.job_count == recorder.stored_job_count)
        APPEND(recorder.jobs, recorder.stored_job_count, (job_record){});
    job_record *stored = &recorder.jobs[recorder.profile.job_count];
    current.previous = is_same_plan(&stored->plan, plan) ? stored : nullptr;
    if (current.previous)
        record->serial_ns = fmin(record->serial_ns, stored->serial_ns);
    run_slots(call, plan);

    double start_ns = recorder.now_ns + record->serial_ns;
    recorder.now_ns = replay_job(record, start_ns, &recorder.workers);
    fj_loop_timing timing = add_to_profile(record, recorder.now_ns - start_ns);
    free_record(stored);
    *stored = *record;
    *record = (job_record){};
    begin_serial_interval();
    return timing;
}

/* ---- Scratch ---- */

void *wrap_fj_allocate_scratch(size_t count, size_t size)
{
    void *memory = real_fj_allocate_scratch(count, size);
    if (memory && recorder.is_active) {
        APPEND(recorder.allocations, recorder.allocation_count, (allocation){memory, count * size});
        recorder.scratch_bytes += count * size;
        recorder.profile.scratch_bytes =
            FJ_MAX_OF(recorder.profile.scratch_bytes, recorder.scratch_bytes);
    }
    return memory;
}

void wrap_fj_free_scratch(void *memory)
{
    for (size_t index = recorder.allocation_count; memory && index-- != 0;) {
        if (recorder.allocations[index].memory == memory) {
            recorder.scratch_bytes -= recorder.allocations[index].size;
            recorder.allocations[index] = recorder.allocations[--recorder.allocation_count];
            break;
        }
    }
    real_fj_free_scratch(memory);
}

/* ---- Calls ---- */

void begin_recording(bool repeats_previous_call)
{
    if (!repeats_previous_call) {
        while (recorder.stored_job_count != 0)
            free_record(&recorder.jobs[--recorder.stored_job_count]);
        recorder.profile.job_count = SIZE_MAX;
    }
    recorder.previous_job_count = recorder.profile.job_count;
    recorder.profile = (call_profile){.max_thread_count = 1};
    recorder.start_ns = recorder.now_ns = fmax(recorder.now_ns, 1);
    for (unsigned index = 0; index < MAX_THREAD_COUNT; index++)
        recorder.workers.idle_since_ns[index] = recorder.now_ns;
    recorder.is_active = true;
    begin_serial_interval();
}

call_profile end_recording(void)
{
    call_profile *profile = &recorder.profile;
    double interval_ns = get_interval_ns();
    recorder.is_active = false;
    clear_virtual_clock();
    if (profile->job_count == recorder.previous_job_count)
        interval_ns = fmin(interval_ns, recorder.final_serial_ns);
    profile->final_serial_ns = recorder.final_serial_ns = interval_ns;
    profile->serial_ns += interval_ns;
    recorder.now_ns += interval_ns;
    profile->duration_ns = recorder.now_ns - recorder.start_ns;
    return *profile;
}
