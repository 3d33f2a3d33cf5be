/* The split deque of core/scheduler/deque.h, with one owner that forks and joins, and two thieves.
 * The owner's stores to `bottom` go through a store buffer, so a later load can overtake them.
 *
 * Properties: each task is taken exactly once, and the owner signals any push that a thief missed
 * after publishing all entries. */
#define TASKS 4
#define STEALS 2
#define ALL_PUBLIC 99
#define TOMBSTONE 0
#define MIN(a, b) (a < b -> a : b)

byte top, bottom, split_index = ALL_PUBLIC, owner_split_index = ALL_PUBLIC;
byte slots[TASKS], take_count[TASKS + 1];
bool is_locked;
bool was_seen_empty; /* a thief may be parked until the owner next signals */

byte owner_bottom; /* bottom as the owner reads it, by store forwarding */
chan store_buffer = [2] of { byte };

inline drain_store_buffer() {
    do
    :: nempty(store_buffer) -> store_buffer ? bottom
    :: empty(store_buffer) -> break
    od
}

inline store_bottom(value) {
    atomic { store_buffer ! value; owner_bottom = value }
}

inline take_entry(index) {
    take_count[slots[index]]++;
    assert(take_count[slots[index]] == 1);
    slots[index] = TOMBSTONE
}

inline trim_oldest_tombstones(end) {
    do
    :: top < end && slots[top] == TOMBSTONE -> top++
    :: else -> break
    od
}

/* Thieves need the lock too, so the owner's critical section is one step. MIN_PUBLIC_COUNT is 1
 * instead of 4, so that few tasks are needed to reach the private part. */
inline update_split() {
    do
    :: bottom > top && slots[bottom - 1] == TOMBSTONE -> bottom--
    :: else -> break
    od;
    trim_oldest_tombstones(bottom);
    split_index = top + (bottom - top > 3 -> (bottom - top) / 2 : 1);
    owner_split_index = split_index;
    owner_bottom = bottom;
    was_seen_empty = false
}

inline fork_task(task) {
    if
    :: owner_bottom >= owner_split_index ->
        task_index[task] = owner_bottom;
        slots[owner_bottom] = task;
        store_bottom(task_index[task] + 1);
#ifndef NO_PUSH_RECHECK
        if
        :: task_index[task] < owner_split_index ->
            atomic { !is_locked -> drain_store_buffer(); update_split() }
        :: else
        fi;
#endif
        assert(!was_seen_empty || take_count[task])
    :: else -> atomic {
        !is_locked -> drain_store_buffer();
        update_split();
        task_index[task] = bottom;
        slots[bottom] = task;
        bottom++;
        owner_bottom = bottom
    }
    fi
}

inline join_task(task) {
    is_popped = false;
    if
    :: owner_bottom > owner_split_index && slots[owner_bottom - 1] == task ->
        store_bottom(task_index[task]);
#ifdef NO_POP_RECHECK
        is_popped = true
#else
        if
        :: task_index[task] >= owner_split_index -> is_popped = true
        :: else -> store_bottom(task_index[task] + 1)
        fi
#endif
    :: else
    fi;
    if
    :: is_popped -> take_count[task]++; assert(take_count[task] == 1)
    :: else -> atomic {
        !is_locked -> drain_store_buffer();
        if
        :: task_index[task] >= top && task_index[task] < bottom &&
           slots[task_index[task]] == task ->
            take_entry(task_index[task]);
            update_split()
        :: else
        fi
    }
    fi;
    /* Taken by the owner, or by a thief that has released the lock. */
    assert(take_count[task] == 1)
}

active proctype owner() {
    byte fork_count, task, task_index[TASKS + 1];
    bool is_popped, is_joined[TASKS + 1];
    do
    :: fork_count < TASKS -> fork_count++; fork_task(fork_count)
    :: fork_count > 0 ->
        atomic { select(task : 1 .. fork_count) };
        if
        :: !is_joined[task] -> join_task(task); is_joined[task] = true
        :: else
        fi;
        task = 0
    od
}

active proctype memory() {
end:
    do
    :: store_buffer ? bottom
    od
}

inline load_public_end() {
    atomic { public_end = MIN(bottom, split_index); trim_oldest_tombstones(public_end) }
}

active [2] proctype thief() {
    byte attempt, public_end;
    for (attempt : 1 .. STEALS) {
        atomic { !is_locked -> is_locked = true };
        load_public_end();
        if
        :: top >= split_index ->
            owner_split_index = ALL_PUBLIC;
#ifndef NO_MEMBARRIER
            atomic { drain_store_buffer() };
#endif
            split_index = ALL_PUBLIC;
            load_public_end();
            was_seen_empty = top >= public_end
        :: else
        fi;
        if
        :: top < public_end -> take_entry(top); owner_split_index = ALL_PUBLIC; load_public_end()
        :: else
        fi;
        atomic { is_locked = false; public_end = 0 }
    }
}
