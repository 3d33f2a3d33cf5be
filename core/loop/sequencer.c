/* A turn sequencer, as in Folly: waiters spin, then sleep on a futex channel for their turn. */
#include "core/base/trace.h"
#include "core/engine.h"
#include "core/scheduler/permit.h"

static uint32_t get_futex_channel(size_t turn)
{
    return 1u << (turn * UINT64_C(0x9e3779b97f4a7c15) >> 59);
}

void fj_advance_turn(fj_sequencer *sequencer, size_t turn)
{
    fj_annotate_release(sequencer);
    /* This store and load pair with a sleeper's increment and load: one side sees the other. */
    atomic_store(&sequencer->turn, turn);
    if (atomic_load(&sequencer->sleeper_count) != 0) {
        atomic_fetch_add(&sequencer->wakeup_count, 1);
        fj_futex_wake(&sequencer->wakeup_count, get_futex_channel(turn));
    }
}

static bool has_reached_turn(fj_sequencer *sequencer, size_t turn)
{
    /* Pairs with the store in fj_advance_turn(). */
    if (atomic_load(&sequencer->turn) < turn)
        return false;
    fj_annotate_acquire(sequencer);
    return true;
}

static int sleep_until_turn(fj_call *call, fj_sequencer *sequencer, size_t turn)
{
    /* A stopped call, or an advance that skips this turn, wakes no thread. */
    enum { POLL_INTERVAL_NS = 2 * FJ_MS };
    int status = FJ_OK;
    uint64_t trace_start = fj_trace_begin();
    /* The leaf whose turn it is may be blocked on a task that needs this thread's permit. */
    fj_begin_blocking();
    atomic_fetch_add(&sequencer->sleeper_count, 1);
    for (;;) {
        uint32_t wakeup_count = atomic_load(&sequencer->wakeup_count);
        if (has_reached_turn(sequencer, turn) || (status = fj_call_poll(call)) != FJ_OK)
            break;
        fj_race_point();
        fj_futex_wait(&sequencer->wakeup_count, wakeup_count,
                      fj_get_monotonic_ns() + POLL_INTERVAL_NS, get_futex_channel(turn));
    }
    atomic_fetch_sub(&sequencer->sleeper_count, 1);
    fj_end_blocking(true);
    fj_trace_end(trace_start, FJ_EVENT_JOIN, nullptr, 0, 0);
    return status;
}

int fj_wait_for_turn(fj_call *call, fj_sequencer *sequencer, size_t turn)
{
    for (fj_spin_wait spin = {}; !has_reached_turn(sequencer, turn);)
        if (!fj_continue_spinning(&spin, 1))
            return sleep_until_turn(call, sequencer, turn);
    return FJ_OK;
}
