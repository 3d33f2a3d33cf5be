/* Why event-style tasks need async_mode. One event is queued, and then a stream in which each event
 * queues the next. In LIFO order, the old event waits for the whole stream. */
#include <fj.h>

#include <stdio.h>
#include <stdlib.h>

enum { STREAM_LENGTH = 1000 };

typedef struct event_state {
    fj_task old_event, stream[STREAM_LENGTH];
    int stream_count, stream_count_at_old_event;
} event_state;

static int on_old_event(void *ctx)
{
    event_state *state = ctx;
    state->stream_count_at_old_event = state->stream_count;
    return 0;
}

static int on_stream_event(void *ctx)
{
    event_state *state = ctx;
    if (++state->stream_count < STREAM_LENGTH)
        fj_fork(&state->stream[state->stream_count], on_stream_event, state);
    return 0;
}

/* It returns without joining, which is allowed because the tasks' memory outlives them. */
static int on_start(void *ctx)
{
    event_state *state = ctx;
    fj_fork(&state->old_event, on_old_event, state);
    fj_fork(&state->stream[0], on_stream_event, state);
    return 0;
}

static int count_events_before_old_event(bool async_mode)
{
    static event_state state;
    state.stream_count = 0;
    fj_pool *pool;
    if (fj_pool_create(&pool, &(fj_pool_config){.parallelism = 1, .async_mode = async_mode}) ||
        fj_submit(pool, nullptr, on_start, &state) || fj_pool_destroy(pool)) {
        fprintf(stderr, "%s\n", fj_last_error());
        exit(EXIT_FAILURE);
    }
    printf("async_mode %s: the old event waited for %d newer ones\n", async_mode ? "on" : "off",
           state.stream_count_at_old_event);
    return state.stream_count_at_old_event;
}

int main(void)
{
    bool is_starved = count_events_before_old_event(false) == STREAM_LENGTH;
    bool is_fair = count_events_before_old_event(true) == 0;
    return is_starved && is_fair ? EXIT_SUCCESS : EXIT_FAILURE;
}
