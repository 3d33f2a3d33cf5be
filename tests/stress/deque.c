/* Stress scenarios for the deque without a pool: each entry is taken exactly once. */
#include "core/scheduler/submission_queue.h"
#include "stress.h"

enum { ENTRY_COUNT = 20000, THIEF_COUNT = 3 };

typedef struct deque_fixture {
    fj_deque deque;
    fj_task tasks[ENTRY_COUNT];
    atomic_uchar take_counts[ENTRY_COUNT];
    atomic_uint pushed_count, taken_count;
    pthread_t thieves[THIEF_COUNT];
} deque_fixture;

static void record_take(deque_fixture *fixture, fj_task *task)
{
    if (!task)
        return;
    ptrdiff_t index = task - fixture->tasks;
    EXPECT(task->ctx_ == task, "entry %td was published before its fields", index);
    /* Relaxed, so that only the deque orders the threads. */
    EXPECT(atomic_fetch_add_explicit(&fixture->take_counts[index], 1, memory_order_relaxed) == 0,
           "entry %td was taken twice", index);
    atomic_fetch_add_explicit(&fixture->taken_count, 1, memory_order_relaxed);
}

static void *run_thief(void *ctx)
{
    deque_fixture *fixture = ctx;
    while (atomic_load_explicit(&fixture->taken_count, memory_order_relaxed) < ENTRY_COUNT) {
        unsigned pushed_count = test_below(4) == 0 ? fixture->pushed_count : 0;
        fj_task *recent =
            pushed_count >= 8 ? &fixture->tasks[pushed_count - 1 - test_below(8)] : nullptr;
        if (recent && fj_deque_remove(recent, false))
            record_take(fixture, recent);
        else if (fj_deque_may_have_work(&fixture->deque))
            record_take(fixture, fj_deque_steal(&fixture->deque,
                                                &(fj_deque_query){.is_newest_first = true}));
        if (test_below(64) == 0)
            fj_sleep_ns(FJ_US);
    }
    return nullptr;
}

/* As in fj_fork(). */
static void push_task(fj_deque *deque, fj_task *task)
{
    task->ctx_ = task;
    int64_t bottom = fj_deque_get_bottom(deque);
    if (fj_deque_is_private(deque, bottom) && bottom < deque->capacity_end) {
        fj_race_point();
        fj_deque_append(deque, bottom, task);
        return;
    }
    EXPECT(fj_deque_push(deque, task) != FJ_PUSH_FAILED, "out of memory");
}

static void enqueue_task(fj_deque *queue, fj_task *task)
{
    task->ctx_ = task;
    fj_acquire_lock(&queue->producer.lock);
    EXPECT(fj_enqueue_submission(queue, task, nullptr) != FJ_PUSH_FAILED, "out of memory");
    fj_release_lock(&queue->producer.lock);
}

static void unfork_task(deque_fixture *fixture, fj_task *task)
{
    if (fj_deque_pop_private(&fixture->deque, task) || fj_deque_remove(task, true))
        record_take(fixture, task);
}

static deque_fixture *create_fixture(bool is_submission_queue)
{
    deque_fixture *fixture = fj_allocate_scratch(1, sizeof *fixture);
    EXPECT(fixture, "out of memory");
    memset(fixture, 0, sizeof *fixture);
    fj_deque_init(&fixture->deque, is_submission_queue);
    for (size_t i = 0; i < THIEF_COUNT; i++)
        fixture->thieves[i] = start_thread(run_thief, fixture);
    return fixture;
}

static void destroy_fixture(deque_fixture *fixture)
{
    for (size_t i = 0; i < THIEF_COUNT; i++)
        join_thread(fixture->thieves[i]);
    EXPECT(fj_deque_count_tasks(&fixture->deque) == 0, "an entry that was taken is still queued");
    fj_deque_free_slots(&fixture->deque);
    fj_free_scratch(fixture);
}

SCENARIO(deque_returns_each_entry_once)
{
    deque_fixture *fixture = create_fixture(false);
    for (size_t next = 0; next < ENTRY_COUNT;) {
        size_t first = next, burst_size = 1 + test_below(test_below(16) ? 12 : 300);
        for (; next < FJ_MIN_OF(first + burst_size, ENTRY_COUNT); next++)
            push_task(&fixture->deque, &fixture->tasks[next]);
        fixture->pushed_count = next;
        if (test_below(4) == 0)
            unfork_task(fixture, &fixture->tasks[first + test_below(next - first)]);
        if (test_below(4) == 0)
            record_take(fixture,
                        fj_deque_take(&fixture->deque,
                                      &(fj_deque_query){.is_newest_first = test_below(2)}));
        for (size_t last = next, kept_end = first + test_below(2); last > kept_end; last--)
            unfork_task(fixture, &fixture->tasks[last - 1]);
    }
    /* The thieves must take the remaining entries without the owner. */
    if (test_below(2))
        fj_deque_release_ownership(&fixture->deque);
    destroy_fixture(fixture);
}

SCENARIO(submission_queue_returns_each_entry_once)
{
    deque_fixture *fixture = create_fixture(true);
    for (size_t next = 0; next < ENTRY_COUNT; next++) {
        fj_task *task = &fixture->tasks[next];
        enqueue_task(&fixture->deque, task);
        fixture->pushed_count = next + 1;
        if (test_below(8) == 0 && fj_deque_remove(task, false))
            record_take(fixture, task);
        if (test_below(200) == 0)
            fj_sleep_ns(20 * FJ_US);
        if (test_below(20) == 0)
            fj_deque_shrink(&fixture->deque, 0);
    }
    destroy_fixture(fixture);
}

SCENARIO(submission_queue_reuses_slots_of_removed_entries)
{
    enum { MAX_BATCH_SIZE = 10 };
    fj_deque queue;
    fj_task oldest = {}, tasks[MAX_BATCH_SIZE] = {};
    fj_deque_init(&queue, true);
    enqueue_task(&queue, &oldest);
    uint32_t initial_mask = queue.mask;
    for (size_t batch = 0, count = 2 + 2 * test_below(MAX_BATCH_SIZE / 2); batch < 200; batch++) {
        for (size_t i = 0; i < count; i++)
            enqueue_task(&queue, &tasks[i]);
        for (size_t i = 0; i < count; i++)
            EXPECT(fj_deque_remove(&tasks[i], false), "entry %zu is lost", i);
    }
    EXPECT(queue.mask == initial_mask, "it grew to %u slots", queue.mask + 1);
    EXPECT(fj_deque_steal(&queue, &(fj_deque_query){}) == &oldest, "the oldest entry is lost");
    fj_deque_free_slots(&queue);
}
