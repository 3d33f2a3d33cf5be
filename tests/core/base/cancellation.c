/* Functions that do I/O internally must not be cancellation points. */
#include "test.h"

#include <pthread.h>
#include <stdio.h>

#include "core/base/env.h"
#include "core/base/topology.h"

static bool write_trace(void)
{
    return fj_trace_start("/dev/null", 0) == FJ_OK && fj_trace_stop() == FJ_OK;
}

static bool read_cpu_quota(void)
{
    return fj_read_cpu_quota("") > 0;
}

static bool load_topology(void)
{
    return fj_get_topology();
}

static bool warn_about_invalid_variable(void)
{
    return !fj_get_env_switch("FJ_TEST_SWITCH");
}

static bool (*const operations[])(void) = {write_trace, read_cpu_quota, load_topology,
                                           warn_about_invalid_variable};

typedef struct attempt {
    bool (*operation)(void);
    bool has_succeeded;
    int final_cancel_state;
} attempt;

static void *run_with_pending_cancellation(void *argument)
{
    attempt *self = argument;
    pthread_cancel(pthread_self());
    self->has_succeeded = self->operation();
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &self->final_cancel_state);
    return nullptr;
}

TEST_ROUNDS(operation_completes_with_cancellation_pending, COUNT_OF(operations))
{
    setenv("FJ_TEST_SWITCH", "invalid", 1);
    ck_assert_ptr_nonnull(freopen("/dev/null", "w", stderr));
    setvbuf(stderr, nullptr, _IONBF, 0);

    attempt result = {.operation = operations[round]};
    pthread_t thread;
    ck_assert_int_eq(pthread_create(&thread, nullptr, run_with_pending_cancellation, &result), 0);
    pthread_join(thread, nullptr);
    ck_assert(result.has_succeeded);
    ck_assert_int_eq(result.final_cancel_state, PTHREAD_CANCEL_ENABLE);
    /* No lock was left held. */
    ck_assert(result.operation());
}
