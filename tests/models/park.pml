/* The park and unpark protocol of core/scheduler/park.c, worker.c, worker_thread.c and permit.c:
 * workers start on demand, search, park, and exit when keep_alive_ms expires. Every access is
 * sequentially consistent in the code, so there are no store buffers.
 *
 * Property: no deadlock. The submitter runs no tasks, and each round's tasks wait for each other,
 * so one lost wake-up stops the system. One macro selects the workload:
 *
 *   BARRIER      PERMITS tasks wait for each other while holding their permits.
 *   ORDERED_JOB  The submitter has the turn, and is blocked on a task that it queues. An earlier
 *                task is a later leaf of the same job, and waits in fj_wait_for_turn().
 *   POLLING      A task forks another, and polls it with fj_task_done(). */
#define WORKERS 2
#define ROUNDS 2
#define NO_WORKER WORKERS
#define WORKER_BIT(worker) (1 << worker)

#ifdef BARRIER
#define TASKS_PER_ROUND PERMITS
#else
#define TASKS_PER_ROUND 2
#endif

byte queued_count, started_count, finished_count;
byte active_count, blocked_count, thread_count;
byte searching_bits, parked_bits;
bool has_thread[WORKERS], is_notified[WORKERS];
bool is_mutex_locked;

inline reserve_permit() {
    atomic { is_reserved = active_count < PERMITS; active_count = active_count + is_reserved }
}

inline claim_parked_worker(worker) {
    atomic {
        is_claimed = (parked_bits & WORKER_BIT(worker)) != 0;
        parked_bits = parked_bits & ~WORKER_BIT(worker)
    }
}

inline unpark_any_worker() {
    do
    :: atomic { candidate = (parked_bits & 1 -> 0 : (parked_bits & 2 -> 1 : NO_WORKER)) };
        if
        :: candidate == NO_WORKER -> is_claimed = false; break
        :: else
        fi;
        claim_parked_worker(candidate);
        if
        :: is_claimed -> is_notified[candidate] = true; break
        :: else
        fi
    od
}

inline start_worker() {
    atomic {
        !is_mutex_locked;
        if
        :: !has_thread[0] -> has_thread[0] = true; thread_count++; is_claimed = true
        :: has_thread[0] && !has_thread[1] -> has_thread[1] = true; thread_count++; is_claimed = true
        :: else
        fi
    }
}

inline activate_worker() {
    do
    :: reserve_permit();
        if
        :: !is_reserved -> break
        :: else
        fi;
        unpark_any_worker();
        if
        :: !is_claimed -> start_worker()
        :: else
        fi;
        if
        :: is_claimed -> break
        :: else -> active_count--
        fi;
        if
        :: parked_bits == 0 -> break
        :: else
        fi
    od;
    atomic { is_reserved = false; is_claimed = false; candidate = 0 }
}

/* Separate loads, between which other threads may run. */
inline check_free_permit() {
    needs_worker = active_count < PERMITS;
    needs_worker = needs_worker && searching_bits == 0
}

inline check_queued_work() {
    check_free_permit();
    needs_worker = needs_worker && queued_count > 0
}

inline activate_worker_if_needed() {
    if
    :: needs_worker -> needs_worker = false; activate_worker()
    :: else
    fi
}

inline signal_queued_work() {
    check_queued_work();
    activate_worker_if_needed()
}

/* Only a push to an empty queue signals. */
inline push_task() {
    atomic { is_first = queued_count == 0; queued_count++ };
    if
    :: is_first -> is_first = false; check_free_permit(); activate_worker_if_needed()
    :: else
    fi
}

active proctype submitter() {
    byte round, task, candidate;
    bool needs_worker, is_reserved, is_claimed, is_first;
    for (round : 1 .. ROUNDS) {
#ifdef POLLING
        push_task();
#else
        for (task : 1 .. TASKS_PER_ROUND) {
            push_task()
        }
#endif
        finished_count == round * TASKS_PER_ROUND
    }
}

/* A worker steals nothing while more permits are held than the parallelism. */
inline try_steal() {
    atomic {
        has_task = queued_count > 0 && active_count <= PERMITS;
        queued_count = queued_count - has_task
    }
}

inline rescan_queues() {
    check_queued_work();
    if
    :: needs_worker -> reserve_permit()
    :: else
    fi;
    if
    :: is_reserved ->
        claim_parked_worker(self);
        if
        :: is_claimed -> is_notified[self] = true
        :: else -> active_count--
        fi
    :: else
    fi;
    atomic { needs_worker = false; is_reserved = false; is_claimed = false }
}

/* Afterward the permit is acquired without waiting, which may exceed PERMITS. */
inline wait_without_permit(condition) {
#ifdef NO_PERMIT_RELEASE
    condition
#else
    atomic { active_count--; blocked_count++ };
#ifndef NO_SIGNAL_AFTER_RELEASE
    signal_queued_work();
#endif
    condition;
    atomic { active_count++; blocked_count-- }
#endif
}

/* The first task of a round waits until `awaited_count` tasks have started or finished. */
inline run_task() {
#ifdef BARRIER
    atomic { awaited_count = (started_count / PERMITS + 1) * PERMITS; started_count++ };
    started_count >= awaited_count;
#else
    atomic { awaited_count = (started_count % 2 == 0 -> started_count + 1 : 0); started_count++ };
    if
    :: awaited_count != 0 ->
#ifdef POLLING
        push_task();
#endif
        wait_without_permit(finished_count >= awaited_count)
    :: else
    fi;
#endif
    atomic { finished_count++; awaited_count = 0; has_task = false }
}

proctype worker(byte self) {
    byte candidate, awaited_count;
    bool needs_worker, is_reserved, is_claimed, is_first, has_task;
end_unowned:
    has_thread[self];
search:
    try_steal();
    if
    :: !has_task ->
        searching_bits = searching_bits | WORKER_BIT(self);
        try_steal();
        searching_bits = searching_bits & ~WORKER_BIT(self)
    :: else
    fi;
    if
    :: has_task ->
#ifndef NO_SIGNAL_AFTER_STEAL
        signal_queued_work();
#endif
        run_task();
        goto search
    :: else
    fi;

    is_notified[self] = false;
    parked_bits = parked_bits | WORKER_BIT(self);
    active_count--;
#ifndef NO_RESCAN
    rescan_queues();
#endif
    if
    :: true ->
end_parked:
        is_notified[self];
        goto search
    :: true -> claim_parked_worker(self) /* keep_alive_ms has expired */
    fi;
    if
    :: !is_claimed -> is_notified[self]; goto search
    :: else -> is_claimed = false
    fi;

    atomic { !is_mutex_locked -> is_mutex_locked = true };
#ifndef NO_EXIT_RECHECK
    needs_worker = thread_count - 1 - blocked_count < PERMITS;
    if
    :: needs_worker && queued_count > 0 ->
        atomic { needs_worker = false; is_mutex_locked = false };
        active_count++;
        goto search
    :: else -> needs_worker = false
    fi;
#endif
    atomic { has_thread[self] = false; thread_count--; is_mutex_locked = false };
    goto end_unowned
}

init {
    atomic { run worker(0); run worker(1) }
}
