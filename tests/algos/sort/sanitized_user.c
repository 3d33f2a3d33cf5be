/* A user's program, built with ThreadSanitizer against an ordinary libfj. The sanitizer sees the
 * comparator's reads and libfj's calls of memcpy(), malloc() and free(), so it reports any hand-off
 * that lacks an annotation. With an argument it has a real race, which must be reported. */
#include <fj.h>

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>

enum { COUNT = 300000, RECORD_LENGTH = 10 };

static uint64_t keys[COUNT];
static uint32_t indices[COUNT];
static int racy_counter;
static atomic_bool has_incremented;

static void fill_keys(uint64_t mask)
{
    for (uint64_t i = 0; i < COUNT; i++)
        keys[i] = i * UINT64_C(0x9e3779b97f4a7c15) & mask;
}

static int compare_keys(const void *a, const void *b, void *)
{
    uint64_t a_key = *(const uint64_t *)a, b_key = *(const uint64_t *)b;
    return (a_key > b_key) - (a_key < b_key);
}

/* The sanitizer can miss simultaneous accesses, so the main thread waits for the other's. Relaxed:
 * that must create no happens-before edge. */
static void *race(void *)
{
    racy_counter++;
    atomic_store_explicit(&has_incremented, true, memory_order_relaxed);
    return nullptr;
}

int main(int argc, char **)
{
    pthread_t thread;
    if (argc > 1 && pthread_create(&thread, nullptr, race, nullptr) == 0) {
        while (!atomic_load_explicit(&has_incremented, memory_order_relaxed))
            sched_yield();
        race(nullptr);
        pthread_join(thread, nullptr);
        return racy_counter;
    }
    fj_opts opts = {.grain = 2048};
    int status = fj_pool_create(&opts.pool, &(fj_pool_config){.parallelism = 4});
    /* Distinct keys, few distinct keys, and long runs of tied prefixes. */
    static const uint64_t masks[] = {UINT64_MAX, 0xf0, UINT64_C(0xf00000000000ffff)};
    for (size_t i = 0; i < sizeof masks / sizeof *masks && !status; i++) {
        fj_array view = FJ_ARRAY(keys, COUNT);
        double median = 0.5;
        fill_keys(masks[i]);
        status |= fj_quantiles(view, &median, 1, &median, &opts);
        status |= fj_top_k(view, FJ_ARRAY(indices, 5000), &opts);
        status |= fj_sort_pairs(view, indices, sizeof *indices, &opts);
        fill_keys(masks[i]);
        status |= fj_sort(view, &opts);
        fill_keys(masks[i]);
        status |= fj_sort_with(keys, COUNT / RECORD_LENGTH, RECORD_LENGTH * sizeof *keys,
                               compare_keys, nullptr, &opts);
        status |= fj_sort_with(keys, COUNT / 4, sizeof *keys, compare_keys, nullptr, &opts);
    }
    return status || fj_pool_destroy(opts.pool) ? EXIT_FAILURE : EXIT_SUCCESS;
}
