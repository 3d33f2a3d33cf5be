/* The interface of core/ to algos/, besides the public headers.
 *
 * A public function begins an fj_call, checks its arguments, runs one or more jobs, and returns
 * through fj_call_end(). The engine decides which thread runs which indices, never how results
 * combine. */
#ifndef FJ_ENGINE_H
#define FJ_ENGINE_H

#include <fj/completer.h>
#include <fj/opts.h>

#include <stdatomic.h>

#include "core/base/cache_sizes.h"
#include "core/base/env.h"
#include "core/base/fp_control.h"
#include "core/base/huge_pages.h"
#include "core/base/macros.h"
#include "core/base/participant.h"
#include "core/base/scratch.h"
#include "core/base/stack.h"
#include "core/base/status.h"
#include "core/base/tsan.h"
#include "core/base/unwind.h"

/* ---- The part of a call's progress fraction that a job covers. Zero is the whole call. ---- */

typedef struct fj_progress_range {
    float before, after; /* the fractions of the call that precede and follow the job */
} fj_progress_range;

/* The part [from, to] of `range`, where both are in [0, 1]. */
static inline fj_progress_range fj_slice_progress(fj_progress_range range, double from, double to)
{
    double length = 1.0 - range.before - range.after;
    return (fj_progress_range){(float)(range.before + from * length),
                               (float)(range.after + (1 - to) * length)};
}

/* ---- One call of a public function, on its caller's stack ---- */

typedef struct fj_call {
    const char *name;
    const fj_opts *opts; /* never nullptr */
    unsigned flags;
    uint32_t error_count; /* fj_error_count when the call began */
    struct fj_call_state {
        _Atomic fj_failure first_error; /* once set, no further leaf or job begins */
        bool has_error_text;            /* set by fj_call_fail() */
        bool has_switched_fp_control, has_switched_scratch, has_entered_pool;
        fj_fp_control caller_fp_control; /* valid if has_switched_fp_control */
        fj_progress_range progress;      /* of the latest job */
        float reported_fraction;
        uint32_t fork_generation; /* plus 1, from the first scheduled job; else 0 */
        uint64_t next_report_ns;  /* 0: the first poll reports */
    } state;
    struct fj_pool_context context;         /* valid if has_entered_pool */
    struct fj_scratch_table *scratch_table; /* both valid if has_switched_scratch */
    void *outer_scratch;
} fj_call;

extern const fj_opts fj_default_opts;

int fj_call_apply_opts(fj_call *call, unsigned allowed_flags);
void fj_call_release_resources(fj_call *call);
[[gnu::cold]] int fj_call_describe_error(fj_call *call, int status);

static inline void fj_call_release(fj_call *call)
{
    if (FJ_UNLIKELY(call->state.has_switched_fp_control | call->state.has_switched_scratch |
                    call->state.has_entered_pool) ||
        fj_has_deferred_exception())
        fj_call_release_resources(call);
}

/* Declares a public function's call, which fj_call_begin() must initialize before any return. When
 * the scope ends, by return or by unwinding, the call leaves its pool, restores the floating-point
 * control state, and resumes an exception that a callback deferred. */
#define FJ_SCOPED_CALL [[gnu::cleanup(fj_call_release)]] fj_call

static inline void fj_call_init(fj_call *call, const char *name, const fj_opts *opts)
{
    call->name = name;
    call->opts = opts;
    call->flags = opts->flags;
    call->error_count = fj_error_count;
    call->state = (struct fj_call_state){};
}

/* Fails on a flag outside allowed_flags, on contradictory flags, on a cancel token that is already
 * set, on a pool that is shut down, and on a nearly full stack. Otherwise opts->pool cannot
 * terminate until the call is released. */
static inline int fj_call_begin(fj_call *call, const char *name, const fj_opts *opts,
                                unsigned allowed_flags)
{
    fj_call_init(call, name, opts ? opts : &fj_default_opts);
    int status = fj_check_stack(name);
    return (opts || fj_current_scratch) && status == FJ_OK ? fj_call_apply_opts(call, allowed_flags)
                                                           : status;
}

/* Selects round-to-nearest with subnormals for the rest of the call. Leaves get the control state
 * of the thread that calls fj_run(), so a call that runs the user's callbacks omits this. */
static inline void fj_call_use_standard_fp_control(fj_call *call)
{
    fj_fp_control previous = fj_switch_fp_control(FJ_STANDARD_FP_CONTROL);
    if (FJ_UNLIKELY(previous != FJ_STANDARD_FP_CONTROL)) {
        call->state.has_switched_fp_control = true;
        call->state.caller_fp_control = previous;
    }
}

/* Sets fj_last_error() to "NAME: " and the text, and returns status. Caller's thread only. */
[[gnu::cold, gnu::format(printf, 3, 4)]] int fj_call_fail(fj_call *call, int status,
                                                          const char *format, ...);

/* Returns status. For a failure, fj_last_error() becomes the text of fj_call_fail(), else that of
 * the nested call that failed first on any thread, else a generic one. */
static inline int fj_call_end(fj_call *call, int status)
{
    return FJ_LIKELY(status == FJ_OK) ? FJ_OK : fj_call_describe_error(call, status);
}

/* FJ_OK, or the status of the call's first failure. */
static inline int fj_call_get_status(const fj_call *call)
{
    /* Relaxed: the caller synchronizes with its helpers by joining them. */
    return fj_get_failure_status(
        atomic_load_explicit(&call->state.first_error, memory_order_relaxed));
}

/* A checkpoint for a long leaf or serial phase: nonzero if the call must stop. In the caller's own
 * leaves, and between jobs, it also runs the progress callback when that is due. */
int fj_call_poll(fj_call *call);

/* A nested call, for a leaf that runs a whole algorithm on its own thread. It needs no release. */
typedef struct fj_serial_call {
    fj_call call;
    fj_opts opts;
} fj_serial_call;

static inline fj_call *fj_begin_serial_call(fj_serial_call *storage, const fj_call *outer)
{
    storage->opts = (fj_opts){.pool = outer->opts->pool,
                              .flags = outer->flags,
                              .max_workers = 1,
                              .cancel = outer->opts->cancel};
    fj_call_init(&storage->call, outer->name, &storage->opts);
    return &storage->call;
}

/* ---- Jobs: a range of indices, run in leaves ---- */

typedef struct fj_job {
    size_t begin, end;
    fj_range_fn leaf; /* may use fj_slot(); the caller's leaves have slot 0 */
    void *ctx;
    uintptr_t site;            /* the tuner's key: a kernel's or callback's address; 0: `leaf` */
    size_t block;              /* leaves start at begin plus a multiple of this; 0: 1 */
    size_t elements_per_index; /* for cost_ns and the grain; 0: 1 */
    size_t grain;              /* a fixed leaf length in elements; 0: opts->grain */
    fj_progress_range progress;
    float cost_ns;         /* of one element on one core, until measured; 0: the user's code */
    unsigned thread_count; /* slots stay below this; 0: below fj_slot_count() */
    uint16_t site_variant; /* separates uses of one site whose costs differ */
    bool is_ordered;       /* leaves are claimed in ascending order, and only by running threads */
    bool ignores_cancellation; /* every leaf runs even if the call stops; leaves must return 0 */
} fj_job;

/* Whether built-in work of this estimated duration is too short to schedule or time. */
static inline bool fj_is_below_serial_cutoff(const fj_call *call, double total_ns)
{
    return total_ns < 1000 && call->opts->grain == 0;
}

static inline double fj_get_element_count(const fj_job *job)
{
    /* Signed, because converting a size_t takes a branch on x86-64. */
    return (double)(ptrdiff_t)(job->end - job->begin) *
           (double)(ptrdiff_t)FJ_MAX_OF(job->elements_per_index, 1);
}

static inline bool fj_is_job_below_serial_cutoff(const fj_call *call, const fj_job *job)
{
    return job->cost_ns != 0 && job->grain == 0 &&
           fj_is_below_serial_cutoff(call, fj_get_element_count(job) * job->cost_ns);
}

static inline void fj_restore_participant(fj_loop_participant *const *saved)
{
    fj_current_participant = *saved;
}

int fj_schedule_job(fj_call *call, const fj_job *job);

/* Runs leaves that cover the range once, and returns when none is running. The result is FJ_OK or
 * the call's first failure. What leaves wrote is visible afterwards. One job of a call runs at a
 * time. Any number of threads from one up may participate, so a leaf must never wait for another,
 * except for an earlier one of an ordered job. It never fails for lack of memory or threads.
 *
 * A leaf that unwinds returns FJ_ECANCELED (see unwind.h), except in a job below the serial cutoff,
 * whose leaf is called directly. */
static inline int fj_run(fj_call *call, const fj_job *job)
{
    if (!fj_is_job_below_serial_cutoff(call, job) || fj_call_get_status(call) != FJ_OK)
        return fj_schedule_job(call, job);
    [[maybe_unused, gnu::cleanup(fj_restore_participant)]] fj_loop_participant *outer =
        fj_current_participant;
    fj_current_participant = nullptr;
    return job->begin == job->end ? FJ_OK : job->leaf(job->begin, job->end, job->ctx);
}

unsigned fj_estimate_thread_count(const fj_call *call, const fj_job *job);

/* The number of threads that the job amortizes, at least 1, for sizing per-slot state and then
 * setting job->thread_count. It does not read `leaf` if `site` is set, nor `ctx`. */
static inline unsigned fj_get_useful_thread_count(const fj_call *call, const fj_job *job)
{
    return fj_is_job_below_serial_cutoff(call, job) ? 1 : fj_estimate_thread_count(call, job);
}

/* In a leaf of an ordered job: claims the next leaf early, to overlap it with this one. The leaf
 * must then run that range too. Returns false if none is left or the call must stop. */
bool fj_claim_next_leaf(size_t *begin, size_t *end);

/* A turn sequencer: an ascending counter that orders the leaves of an ordered job. Initialize it to
 * zero. */
typedef struct fj_sequencer {
    alignas(FJ_CACHE_LINE) _Atomic size_t turn;
    _Atomic uint32_t sleeper_count;
    _Atomic uint32_t wakeup_count;
} fj_sequencer;

/* What was written before this call is visible to a thread that then sees `turn`. */
void fj_advance_turn(fj_sequencer *sequencer, size_t turn);

/* Spins, then sleeps without a permit, until the sequencer has reached `turn`. Returns nonzero if
 * the call stopped first. */
int fj_wait_for_turn(fj_call *call, fj_sequencer *sequencer, size_t turn);

#endif
