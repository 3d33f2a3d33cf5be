/* A worker thread's creation, hooks and exit. */
#include "core/scheduler/worker_thread.h"

#include <stdio.h>
#include <string.h>

#include "core/base/fp_control.h"
#include "core/base/unwind.h"
#include "core/scheduler/park.h"
#include "core/scheduler/pinning.h"
#include "core/scheduler/pool_context.h"

atomic_bool fj_has_started_workers;

void fj_count_wakeup(fj_work_queue *worker)
{
    fj_work_queue *queue = fj_get_current_queue();
    if (!queue || queue->pool != worker->pool)
        queue = worker;
    atomic_fetch_add_explicit(&queue->wakeup_count, 1, memory_order_relaxed);
}

static void set_thread_name(const fj_work_queue *worker)
{
    char name[16], suffix[12];
    size_t suffix_length = (size_t)snprintf(suffix, sizeof suffix, "-%u", worker->index);
    size_t prefix_length = strnlen(worker->pool->name, sizeof name - 1 - suffix_length);
    /* Do not truncate inside a UTF-8 sequence. */
    while (prefix_length > 0 && (worker->pool->name[prefix_length] & 0xc0) == 0x80)
        prefix_length--;
    memcpy(name, worker->pool->name, prefix_length);
    memcpy(name + prefix_length, suffix, suffix_length + 1);
    pthread_setname_np(pthread_self(), name);
}

/* Synchronous signals stay unblocked, so that the program's crash handlers work in tasks. */
static void block_signals(sigset_t *previous_mask)
{
    static const int synchronous[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS};
    sigset_t mask;
    sigfillset(&mask);
    for (size_t i = 0; i < sizeof synchronous / sizeof *synchronous; i++)
        sigdelset(&mask, synchronous[i]);
    pthread_sigmask(SIG_SETMASK, &mask, previous_mask);
}

/* ---- Exit ---- */

/* While this thread was exiting, a signaling thread may have found no worker to unpark or start. */
static bool is_still_needed(const fj_pool *pool, fj_work_kind kind)
{
    /* Counts threads, not permits: that thread may still hold the permit that it cannot assign. */
    fj_thread_counts counts = fj_get_thread_counts(pool);
    counts.active = atomic_load(&pool->thread_count) - 1 - counts.blocked;
    return fj_count_held_permits(counts, kind) < fj_get_parallelism(pool) &&
           fj_pool_has_work(pool, kind);
}

/* Each exiting thread joins the previous one. So at most one thread of a pool is left unjoined, and
 * joining that one waits for them all. */
static bool try_exit(fj_work_queue *worker)
{
    fj_pool *pool = worker->pool;
    pthread_mutex_lock(&pool->mutex);
    if (is_still_needed(pool, FJ_SUBMITTED_WORK) || is_still_needed(pool, FJ_FORKED_WORK)) {
        pthread_mutex_unlock(&pool->mutex);
        return false;
    }
    bool has_previous = pool->has_exited_thread;
    pthread_t previous = pool->exited_thread;
    pool->has_exited_thread = !pool->config.start_thread && !pool->detaches_threads;
    if (!pool->config.start_thread && pool->detaches_threads)
        pthread_detach(pthread_self());
    pool->exited_thread = pthread_self();
    fj_clear_affinity(worker);
    fj_set_owner_state(worker, FJ_UNOWNED);
    atomic_fetch_sub(&pool->thread_count, 1);
    /* The last access to the pool: termination takes the mutex. */
    pthread_mutex_unlock(&pool->mutex);
    if (has_previous)
        pthread_join(previous, nullptr);
    return true;
}

bool fj_try_join_exited_threads(fj_pool *pool)
{
    pthread_mutex_lock(&pool->mutex);
    if (pool->has_exited_thread && pthread_tryjoin_np(pool->exited_thread, nullptr) == 0)
        pool->has_exited_thread = false;
    bool is_joined = !pool->has_exited_thread;
    pthread_mutex_unlock(&pool->mutex);
    return is_joined;
}

void fj_detach_exited_threads(fj_pool *pool)
{
    pthread_mutex_lock(&pool->mutex);
    if (pool->has_exited_thread)
        pthread_detach(pool->exited_thread);
    pool->has_exited_thread = false;
    pool->detaches_threads = true;
    pthread_mutex_unlock(&pool->mutex);
}

/* A worker exits only after the pool has been idle, so a burst's slots are no longer needed. */
static void shrink_queues(fj_work_queue *worker)
{
    const fj_queue_list *list = &worker->pool->submission_queues;
    fj_deque_shrink(&worker->deque, 0);
    for (unsigned index = 0; index < fj_get_queue_count(list); index++)
        fj_deque_shrink(&list->entries[index]->deque, 0);
}

/* ---- The thread's body ---- */

typedef struct hook_call {
    void (*hook)(unsigned worker, void *ctx);
    const fj_work_queue *worker;
} hook_call;

static int call_hook(void *ctx)
{
    const hook_call *call = ctx;
    call->hook(call->worker->index, call->worker->pool->config.ctx);
    return FJ_OK;
}

static void run_hook(fj_work_queue *worker, void (*hook)(unsigned, void *), const char *name)
{
    if (!hook)
        return;
    fj_unpin_for_user_code(worker);
    fj_set_fp_control(FJ_STANDARD_FP_CONTROL);
    fj_run_noexcept(call_hook, &(hook_call){hook, worker}, name);
}

static void *run_worker_thread(void *argument)
{
    fj_work_queue *worker = argument;
    fj_pool *pool = worker->pool;
    fj_pool_context context = {.pool_ = pool, .queue_ = worker, .depth_ = 1, .active_depth_ = 1};
    int cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    /* A factory's thread need not be a child of the thread that requested it. */
    block_signals(nullptr);
    set_thread_name(worker);
    fj_initialize_affinity(worker);
    for (;;) {
        fj_self.worker = worker;
        fj_self.context = &context;
        fj_self.deque = &worker->deque;
        run_hook(worker, pool->config.on_start, "fj_pool_config.on_start");
        fj_forbids_thread_exit = true;
        fj_run_worker_loop(worker);
        fj_forbids_thread_exit = false;
        /* From here on it has no permit, and counts as an external thread. */
        fj_self.worker = nullptr;
        fj_self.context = nullptr;
        fj_self.deque = &fj_null_deque;
        fj_self.stopping_pool = pool;
        run_hook(worker, pool->config.on_stop, "fj_pool_config.on_stop");
        fj_self.stopping_pool = nullptr;
        shrink_queues(worker);
        if (try_exit(worker))
            break;
        fj_add_to_control(pool, FJ_ONE_ACTIVE);
        atomic_fetch_add(&pool->activation_count, 1);
    }
    pthread_setcancelstate(cancel_state, &cancel_state);
    return nullptr;
}

/* ---- Creation. These return 0 on success. ---- */

static int create_pthread(fj_work_queue *worker)
{
    fj_pool *pool = worker->pool;
    pthread_attr_t attributes;
    pthread_t thread;
    int error = pthread_attr_init(&attributes);
    if (error != 0)
        return error;
    /* The mutex keeps the new thread from exiting before its affinity is set. */
    pthread_mutex_lock(&pool->mutex);
    if ((error = pthread_attr_setstacksize(&attributes, pool->config.stack_size)) == 0 &&
        (error = pthread_create(&thread, &attributes, run_worker_thread, worker)) == 0)
        fj_set_new_thread_affinity(worker, thread);
    pthread_mutex_unlock(&pool->mutex);
    pthread_attr_destroy(&attributes);
    return error;
}

static int call_thread_factory(void *ctx)
{
    fj_work_queue *worker = ctx;
    const fj_pool_config *config = &worker->pool->config;
    return config->start_thread(run_worker_thread, worker, config->ctx);
}

static int create_thread(fj_work_queue *worker)
{
    sigset_t signal_mask;
    block_signals(&signal_mask);
    worker->creator_signal_mask =
        fj_self.worker ? fj_self.worker->creator_signal_mask : signal_mask;
    int error = worker->pool->config.start_thread
                    ? fj_run_noexcept(call_thread_factory, worker, "fj_pool_config.start_thread")
                    : create_pthread(worker);
    pthread_sigmask(SIG_SETMASK, &signal_mask, nullptr);
    return error;
}

/* Requires the pool's mutex. */
static fj_work_queue *claim_worker_queue(fj_pool *pool, unsigned index_limit, int excluded_cpu)
{
    for (unsigned index = 0; index < index_limit; index++) {
        if (index == fj_get_queue_count(&pool->workers) &&
            !fj_pool_add_queue(pool, FJ_QUEUE_WORKER, FJ_UNOWNED)) {
            atomic_fetch_add(&pool->failed_start_count, 1);
            break;
        }
        fj_work_queue *worker = pool->workers.entries[index];
        if (fj_get_owner_state(worker) != FJ_UNOWNED ||
            (excluded_cpu != FJ_NO_CPU && fj_get_worker_cpu(pool, index) == excluded_cpu))
            continue;
        worker->has_permit = true;
        fj_set_owner_state(worker, FJ_SEARCHING);
        atomic_fetch_add(&pool->thread_count, 1);
        atomic_fetch_add(&pool->activation_count, 1);
        return worker;
    }
    return nullptr;
}

bool fj_start_worker(fj_pool *pool, unsigned index_limit, int excluded_cpu)
{
    int saved_errno = errno, cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    fj_compute_pin_order(pool);
    pthread_mutex_lock(&pool->mutex);
    fj_work_queue *worker = claim_worker_queue(pool, index_limit, excluded_cpu);
    pthread_mutex_unlock(&pool->mutex);
    if (worker)
        fj_count_wakeup(worker);
    bool has_started = worker && create_thread(worker) == 0;
    if (has_started) {
        atomic_store_explicit(&fj_has_started_workers, true, memory_order_relaxed);
    } else if (worker) {
        atomic_fetch_add(&pool->failed_start_count, 1);
        pthread_mutex_lock(&pool->mutex);
        fj_set_owner_state(worker, FJ_UNOWNED);
        atomic_fetch_sub(&pool->thread_count, 1);
        pthread_mutex_unlock(&pool->mutex);
    }
    pthread_setcancelstate(cancel_state, &cancel_state);
    errno = saved_errno;
    return has_started;
}
