/* Client threads call every entry point while callbacks block, poll, nest, fork() and unwind, and
 * while the pool is resized, shut down or destroyed. */
#include "entry_points.h"
#include "stress.h"

enum { MAX_CLIENTS = 4, CALLS_PER_CLIENT = 6, EVENT_PERIOD = 8 };

enum {
    EVENT_BLOCK = 1,
    EVENT_POLL = 2,
    EVENT_NEST = 4,
    EVENT_FAIL = 8,
    EVENT_FORK = 16,
    EVENT_UNWIND = 32,
    EVENT_KIND_COUNT = 6,
};

enum { INJECTED_STATUS = 77 };

typedef struct workload {
    fj_pool *pool;
    unsigned events, required_traits;
    bool may_have_unwinding;
    atomic_bool is_shutting_down;
    atomic_int remaining_fork_count;
} workload;

typedef struct call_state {
    workload *load;
    bool is_nested;
    atomic_uint running_count, run_count;
} call_state;

static thread_local bool may_unwind;

/* One stream for all threads, because test_below() starts each new thread at the same state. */
static unsigned draw_below(unsigned bound)
{
    static _Atomic uint64_t counter;
    /* Relaxed, so that it hides no race from ThreadSanitizer. */
    uint64_t bits =
        atomic_fetch_add_explicit(&counter, UINT64_C(0x9e3779b97f4a7c15), memory_order_relaxed);
    return (unsigned)((bits ^ bits >> 29) * UINT64_C(0xd1342543de82ef95) >> 32) % bound;
}

static void check_status(const workload *load, const char *name, int status)
{
    EXPECT(status == FJ_OK || (status == INJECTED_STATUS && (load->events & EVENT_FAIL)) ||
               ((status == FJ_ESHUTDOWN || status == FJ_ECANCELED) && load->is_shutting_down),
           "%s returned %d: %s", name, status, fj_last_error());
}

/* ---- Events inside callbacks ---- */

/* Only a worker runs the task, so this hangs if other waiters keep every permit. */
static int wait_for_submission(void *load)
{
    fj_task task;
    fj_submit(nullptr, &task, do_nothing, nullptr);
    check_status(load, "fj_submit", fj_join_for(&task, FJ_FOREVER));
    return FJ_OK;
}

static void poll_forked_task(const workload *load)
{
    fj_task task;
    bool uses_timed_join = draw_below(2);
    fj_fork(&task, do_nothing, nullptr);
    WAIT_UNTIL(uses_timed_join ? fj_join_for(&task, 0) != FJ_ETIMEDOUT : fj_task_done(&task));
    check_status(load, "fj_join", fj_join(&task));
}

static void make_call(workload *load, bool is_nested);

static int make_call_in_child(void *ctx)
{
    workload *load = ctx;
    load->events &= EVENT_BLOCK | EVENT_POLL;
    make_call(load, true);
    return 0;
}

static void fork_process(workload *load)
{
    int cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    int status = run_in_child(make_call_in_child, load);
    EXPECT(status == 0, "a fork() child exited with %d", status);
    pthread_setcancelstate(cancel_state, &cancel_state);
}

static void end_callback(call_state **call)
{
    (*call)->running_count--;
}

static int run_random_event(void *ctx)
{
    [[gnu::cleanup(end_callback)]] call_state *call = ctx;
    workload *load = call->load;
    call->running_count++;
    call->run_count++;
    check_thread_cancellation();
    unsigned event =
        draw_below(EVENT_PERIOD) ? 0 : load->events & 1u << draw_below(EVENT_KIND_COUNT);
    if (event == EVENT_BLOCK) {
        EXPECT_OK(fj_managed_block(wait_for_submission, load));
    } else if (event == EVENT_POLL) {
        poll_forked_task(load);
    } else if (event == EVENT_NEST && !call->is_nested) {
        make_call(load, true);
    } else if (event == EVENT_FAIL && draw_below(4) == 0) {
        return INJECTED_STATUS;
    } else if (event == EVENT_FORK && load->remaining_fork_count-- > 0) {
        fork_process(load);
    } else if (event == EVENT_UNWIND && may_unwind && draw_below(4) == 0) {
        may_unwind = false;
        pthread_exit(nullptr);
    } else {
        spin_for(draw_below(2 * FJ_US));
    }
    return FJ_OK;
}

/* ---- Clients ---- */

static void check_callbacks_ended(const call_state *call)
{
    EXPECT(call->running_count == 0, "%u callbacks outlived their call", call->running_count);
}

static const entry_point *draw_entry_point(unsigned required_traits)
{
    for (;;) {
        const entry_point *entry = &entry_points[draw_below((unsigned)entry_point_count)];
        if ((entry->traits & required_traits) == required_traits)
            return entry;
    }
}

static fj_opts get_random_opts(fj_pool *pool)
{
    return (fj_opts){.pool = pool, .grain = draw_below(4) != 0, .max_workers = draw_below(8) == 0};
}

static void make_call(workload *load, bool is_nested)
{
    const entry_point *entry = draw_entry_point(load->required_traits);
    [[gnu::cleanup(check_callbacks_ended)]] call_state call = {load, is_nested};
    fj_opts opts = get_random_opts(load->pool);
    int status = entry->call(&opts, &(fj_action){run_random_event, &call});
    /* A client that helps with a worker's nested call stops that call when it unwinds. */
    if (!(is_nested && load->may_have_unwinding && status == FJ_ECANCELED))
        check_status(load, entry->name, status);
    EXPECT(status != FJ_OK || call.run_count != 0, "%s ran no callback", entry->name);
}

static void end_scope(fj_scope *scope)
{
    fj_scope_end(scope);
}

/* The client only holds the scope open, so a worker must run its task. */
static void make_call_in_open_scope(workload *load)
{
    atomic_uint run_count = 0;
    [[gnu::cleanup(end_scope)]] fj_scope scope;
    fj_scope_begin(&scope, FJ_OPTS(.pool = load->pool));
    check_status(load, "fj_spawn", fj_spawn(&scope, increment_counter, &run_count));
    if (draw_below(2))
        make_call(load, false);
    WAIT_UNTIL(run_count != 0 || load->is_shutting_down);
}

static void *run_client(void *ctx)
{
    workload *load = ctx;
    may_unwind = load->events & EVENT_UNWIND;
    for (int call = 0; call < CALLS_PER_CLIENT; call++)
        if (draw_below(4) == 0)
            make_call_in_open_scope(load);
        else
            make_call(load, false);
    return nullptr;
}

typedef enum { DISRUPT_NOTHING, RESIZE, CANCEL_CLIENT, SHUT_DOWN, SHUT_DOWN_NOW } disruption;

static void run_clients(workload load, disruption kind)
{
    fj_pool_config config = get_random_config();
    config.parallelism = 1 + (unsigned)test_below(4);
    load.pool = create_monitored_pool(config);
    load.remaining_fork_count = can_fork_under_load() ? 2 : 0;
    /* A thread can unwind only once, so pthread_exit() and pthread_cancel() are not combined. */
    if (kind == CANCEL_CLIENT)
        load.events &= ~EVENT_UNWIND;
    load.may_have_unwinding = kind == CANCEL_CLIENT || (load.events & EVENT_UNWIND);
    pthread_t clients[MAX_CLIENTS];
    size_t client_count = 1 + test_below(MAX_CLIENTS);
    for (size_t i = 0; i < client_count; i++)
        clients[i] = start_thread(run_client, &load);

    for (size_t i = 0; i < client_count; i++) {
        fj_sleep_ns(test_below(FJ_MS));
        load.is_shutting_down = kind >= SHUT_DOWN;
        if (kind == RESIZE)
            EXPECT_OK(fj_pool_set_parallelism(load.pool, 1 + (unsigned)test_below(6)));
        else if (kind == CANCEL_CLIENT)
            pthread_cancel(clients[i]);
        else if (kind >= SHUT_DOWN)
            EXPECT_OK((kind == SHUT_DOWN ? fj_pool_shutdown : fj_pool_shutdown_now)(load.pool));
    }
    for (size_t i = 0; i < client_count; i++)
        join_thread(clients[i]);
    destroy_monitored_pool(load.pool);
}

SCENARIO(callbacks_block_and_poll_in_ordered_jobs)
{
    run_clients(
        (workload){.events = EVENT_BLOCK | EVENT_POLL | EVENT_NEST, .required_traits = IS_ORDERED},
        DISRUPT_NOTHING);
}

SCENARIO(clients_exit_or_are_canceled_inside_callbacks)
{
    run_clients((workload){.events = EVENT_UNWIND | EVENT_NEST | EVENT_BLOCK},
                test_below(2) ? CANCEL_CLIENT : DISRUPT_NOTHING);
}

SCENARIO(all_events_are_mixed)
{
    run_clients((workload){.events = (1u << EVENT_KIND_COUNT) - 1},
                (disruption)test_below(SHUT_DOWN_NOW + 1));
}

SCENARIO(random_subsets_of_events_are_mixed)
{
    run_clients((workload){.events = (unsigned)test_below(1u << EVENT_KIND_COUNT)},
                (disruption)test_below(SHUT_DOWN_NOW + 1));
}

/* ---- fj_pool_destroy() during a call ---- */

static void *make_one_call(void *ctx)
{
    call_state *call = ctx;
    const entry_point *entry = draw_entry_point(0);
    fj_opts opts = get_random_opts(call->load->pool);
    check_status(call->load, entry->name, entry->call(&opts, &(fj_action){run_random_event, call}));
    return nullptr;
}

SCENARIO(pool_is_destroyed_during_calls)
{
    workload load = {.pool = create_pool(get_random_config()),
                     .events = EVENT_BLOCK | EVENT_POLL | EVENT_NEST};
    call_state calls[MAX_CLIENTS] = {};
    pthread_t clients[MAX_CLIENTS];
    unsigned run_counts[MAX_CLIENTS];
    for (size_t i = 0; i < MAX_CLIENTS; i++) {
        calls[i].load = &load;
        clients[i] = start_thread(make_one_call, &calls[i]);
    }
    for (size_t i = 0; i < MAX_CLIENTS; i++)
        WAIT_UNTIL(calls[i].run_count != 0);
    EXPECT_OK(fj_pool_destroy(load.pool));
    for (size_t i = 0; i < MAX_CLIENTS; i++) {
        check_callbacks_ended(&calls[i]);
        run_counts[i] = calls[i].run_count;
    }
    for (size_t i = 0; i < MAX_CLIENTS; i++) {
        join_thread(clients[i]);
        EXPECT(calls[i].run_count == run_counts[i], "a callback ran after fj_pool_destroy()");
    }
}
