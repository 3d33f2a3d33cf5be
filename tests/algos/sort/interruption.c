/* Fault injection. After cancellation, an allocation failure, a progress callback's error or stack
 * unwinding, every call must leave a permutation of its input and release its scratch memory. */
#include <pthread.h>

#include "oracle.h"

/* ---- Link-time wrappers ---- */

/* Relaxed throughout, so that these counters hide no race from ThreadSanitizer. */
static atomic_long live_allocation_count, job_count, checkpoints_until_cancel;
static fj_cancel cancel_token;

static long add_relaxed(atomic_long *counter, long increment)
{
    return atomic_fetch_add_explicit(counter, increment, memory_order_relaxed) + increment;
}

void *real_allocate_scratch(size_t count, size_t size) __asm__("__real_fj_allocate_scratch");
void *wrap_allocate_scratch(size_t count, size_t size) __asm__("__wrap_fj_allocate_scratch");
void real_free_scratch(void *memory) __asm__("__real_fj_free_scratch");
void wrap_free_scratch(void *memory) __asm__("__wrap_fj_free_scratch");
int real_schedule_job(fj_call *call, const fj_job *job) __asm__("__real_fj_schedule_job");
int wrap_schedule_job(fj_call *call, const fj_job *job) __asm__("__wrap_fj_schedule_job");

void *wrap_allocate_scratch(size_t count, size_t size)
{
    void *memory = real_allocate_scratch(count, size);
    add_relaxed(&live_allocation_count, memory != nullptr);
    return memory;
}

void wrap_free_scratch(void *memory)
{
    add_relaxed(&live_allocation_count, -(memory != nullptr));
    real_free_scratch(memory);
}

/* Counts down to cancellation, and on the caller's thread makes a progress report due. */
static void reach_checkpoint(fj_call *call, bool is_calling_thread)
{
    if (add_relaxed(&checkpoints_until_cancel, -1) == 0)
        fj_cancel_request(&cancel_token);
    if (is_calling_thread)
        call->state.next_report_ns = 0;
}

typedef struct wrapped_job {
    fj_call *call;
    const fj_job *job;
    atomic_flag has_finished_leaf;
} wrapped_job;

static int run_wrapped_leaf(size_t begin, size_t end, void *ctx)
{
    wrapped_job *wrapped = ctx;
    int status = wrapped->job->leaf(begin, end, wrapped->job->ctx);
    if (!atomic_flag_test_and_set_explicit(&wrapped->has_finished_leaf, memory_order_relaxed))
        reach_checkpoint(wrapped->call, fj_slot() == 0);
    return status;
}

/* A checkpoint precedes each job, and another follows its first leaf. Jobs below the serial cutoff
 * bypass this function, so the scenarios set a grain, which disables the cutoff. */
int wrap_schedule_job(fj_call *call, const fj_job *job)
{
    wrapped_job wrapped = {call, job, ATOMIC_FLAG_INIT};
    fj_job wrapper = *job;
    wrapper.leaf = run_wrapped_leaf;
    wrapper.ctx = &wrapped;
    add_relaxed(&job_count, 1);
    reach_checkpoint(call, true);
    return real_schedule_job(call, &wrapper);
}

/* ---- Scenarios: each public function, on input for each of its algorithms ---- */

typedef enum {
    SORT,
    SORT_COLUMNS,
    PAIRS,
    RECORDS,
    SORT_WITH,
    ARGSORT,
    ARGSORT_KEYS,
    TOP_K,
    QUANTILES,
    SORT_SEGMENTS,
    PARTITION
} sort_api;

typedef struct scenario {
    sort_api api;
    fj_type type;
    test_distribution distribution;
    size_t row_count, column_count; /* the keys are the first column, except for SORT_COLUMNS */
    long min_job_count;             /* shows that the phases reach wrap_schedule_job() */
} scenario;

static const scenario scenarios[] = {
    {SORT, FJ_F64, DATA_NORMAL, 70000, 1, 2},
    {SORT, FJ_U64, DATA_RANDOM_BITS, 140000, 1, 7},
    {SORT, FJ_I64, DATA_MOSTLY_EQUAL, 150000, 1, 2},
    {SORT, FJ_U64, DATA_FEW_DISTINCT, 140000, 1, 2},
    {SORT, FJ_I32, DATA_DESCENDING, 70000, 1, 2},
    {SORT, FJ_I8, DATA_RANDOM_BITS, 70000, 1, 2},
    {SORT, FJ_I16, DATA_RANDOM_BITS, 110000, 1, 2},
    {SORT, FJ_U16, DATA_RANDOM_BITS, 40000, 1, 4},
    {SORT, FJ_U64, DATA_RANDOM_BITS, 5000, 2, 2},
    {SORT, FJ_F32, DATA_RANDOM_BITS, 40000, 2, 4},
    {SORT_COLUMNS, FJ_I32, DATA_RANDOM_BITS, 3000, 24, 1},
    {PAIRS, FJ_F64, DATA_ONE_OUTLIER, 70000, 1, 6},
    {PAIRS, FJ_I32, DATA_MOSTLY_EQUAL, 132000, 1, 4},
    {RECORDS, FJ_I32, DATA_ZIPF, 40000, 3, 6},
    {RECORDS, FJ_U64, DATA_RANDOM_BITS, 132000, 4, 5},
    {SORT_WITH, FJ_U32, DATA_RANDOM_BITS, 20000, 1, 9},
    {SORT_WITH, FJ_U32, DATA_RANDOM_BITS, 3000, 20, 10},
    {ARGSORT, FJ_U64, DATA_BOUNDARY_VALUES, 40000, 1, 7},
    {ARGSORT, FJ_F32, DATA_FEW_DISTINCT, 132000, 1, 4},
    {ARGSORT_KEYS, FJ_U64, DATA_RANDOM_BITS, 5000, 1, 8},
    {SORT_SEGMENTS, FJ_U32, DATA_RANDOM_BITS, 75000, 1, 3},
    {PARTITION, FJ_U16, DATA_RANDOM_BITS, 132000, 1, 4},
    {TOP_K, FJ_F32, DATA_NORMAL, 70000, 1, 6},
    {QUANTILES, FJ_F64, DATA_NORMAL, 70000, 1, 1},
};

typedef struct fixture {
    const scenario *scenario;
    fj_opts opts;
    test_array input, keys;
    uint32_t *index; /* also the values of PAIRS; initially the identity permutation */
    double median;
    uint64_t expected_hash; /* of an uninterrupted call's outputs */
    int status;
} fixture;

static int compare_u32(const void *a, const void *b, void *)
{
    uint32_t a_key = *(const uint32_t *)a, b_key = *(const uint32_t *)b;
    return (a_key > b_key) - (a_key < b_key);
}

static int call_api(fixture *test)
{
    const scenario *spec = test->scenario;
    void *data = test->keys.view.data;
    size_t count = spec->row_count, size = fj_get_type_size(spec->type);
    size_t record_size = size * spec->column_count;
    fj_array keys = fj_array_strided(data, count, spec->type, (ptrdiff_t)record_size);
    fj_opts opts = test->opts;
    memcpy(data, test->input.view.data, count * record_size);
    for (size_t i = 0; i < count; i++)
        test->index[i] = (uint32_t)i;
    switch (spec->api) {
    case SORT:
        return fj_sort(keys, &opts);
    case SORT_COLUMNS:
        opts.flags = FJ_PER_COLUMN;
        return fj_sort(fj_array_2d(data, count, spec->column_count, spec->type,
                                   (ptrdiff_t)record_size, (ptrdiff_t)size),
                       &opts);
    case PAIRS:
        return fj_sort_pairs(keys, test->index, sizeof *test->index, &opts);
    case RECORDS:
        return fj_sort_records(data, record_size, keys, &opts);
    case SORT_WITH:
        return fj_sort_with(data, count, record_size, compare_u32, nullptr, &opts);
    case ARGSORT:
        return fj_argsort(keys, FJ_ARRAY(test->index, count), &opts);
    case ARGSORT_KEYS:
        return fj_argsort_keys((fj_sort_key[]){{keys}, {keys, FJ_DESCENDING}}, 2,
                               FJ_ARRAY(test->index, count), &opts);
    case SORT_SEGMENTS: {
        size_t offsets[] = {0, 10, 5000, count};
        return fj_sort_segments(keys, FJ_ARRAY(offsets, COUNT_OF(offsets)), &opts);
    }
    case PARTITION: {
        static uint32_t offsets[UINT16_MAX + 2];
        return fj_partition_records(keys, data, size, test->index,
                                    FJ_ARRAY(offsets, COUNT_OF(offsets)), &opts);
    }
    case TOP_K:
        return fj_top_k(keys, FJ_ARRAY(test->index, 500), &opts);
    case QUANTILES:
        return fj_quantiles(keys, &(double){0.5}, 1, &test->median, &opts);
    }
    unreachable();
}

static uint64_t hash_outputs(const fixture *test)
{
    return hash_multiset(test->keys.view.data, 1,
                         test->keys.count * (size_t)test->keys.view.stride) +
           hash_multiset(test->index, 1, test->scenario->row_count * sizeof *test->index) +
           hash_multiset(&test->median, 1, sizeof test->median);
}

static fixture create_fixture(const scenario *spec)
{
    fixture test = {spec, {.pool = test_pool(4), .grain = 4096}};
    test.input = create_keys(spec->type, spec->row_count * spec->column_count, spec->distribution);
    test.keys = test_clone_array(&test.input);
    test.index = test_alloc(spec->row_count, sizeof *test.index);
    job_count = 0;
    EXPECT_OK(call_api(&test));
    ck_assert_int_ge(job_count, spec->min_job_count);
    test.expected_hash = hash_outputs(&test);
    return test;
}

static void destroy_fixture(fixture *test)
{
    EXPECT_OK(fj_pool_destroy(test->opts.pool));
    test_free_array(&test->input);
    test_free_array(&test->keys);
    free(test->index);
}

static void expect_index_permutation(const fixture *test)
{
    size_t count = test->scenario->row_count;
    bool *is_present = test_alloc(count, sizeof *is_present);
    for (size_t i = 0; i < count; i++) {
        size_t index = test->index[i];
        EXPECT(index < count && !is_present[index], "index[%zu] (%zu) is invalid", i, index);
        is_present[index] = true;
        EXPECT(test->scenario->api == PAIRS || index == i, "index[%zu] is %zu", i, index);
        EXPECT(test->scenario->api != PAIRS ||
                   test_get_bits(&test->keys.view, i) == test_get_bits(&test->input.view, index),
               "value %zu does not belong to key %zu", index, i);
    }
    free(is_present);
}

/* The call has either succeeded with the usual outputs, or returned `failure_status`. */
static void expect_invariants(const fixture *test, int failure_status)
{
    const scenario *spec = test->scenario;
    ck_assert_int_eq(live_allocation_count, 0);
    if (test->status == FJ_OK) {
        ck_assert_uint_eq(hash_outputs(test), test->expected_hash);
        return;
    }
    ck_assert_int_eq(test->status, failure_status);
    size_t keys_per_record =
        spec->api == RECORDS || spec->api == SORT_WITH ? spec->column_count : 1;
    size_t count = test->keys.count / keys_per_record;
    size_t record_size = keys_per_record * fj_get_type_size(spec->type);
    EXPECT(hash_multiset(test->keys.view.data, count, record_size) ==
               hash_multiset(test->input.view.data, count, record_size),
           "the keys are not a permutation of the input");
    if (spec->api == PAIRS || spec->api == ARGSORT || spec->api == ARGSORT_KEYS)
        expect_index_permutation(test);
}

TEST_ROUNDS(cancellation_at_each_checkpoint_keeps_invariants, COUNT_OF(scenarios))
{
    fixture test = create_fixture(&scenarios[round]);
    test.opts.cancel = &cancel_token;
    long checkpoint = 0;
    do {
        checkpoints_until_cancel = ++checkpoint;
        fj_cancel_reset(&cancel_token);
        test.status = call_api(&test);
        expect_invariants(&test, FJ_ECANCELED);
        EXPECT(test.status == FJ_ECANCELED || checkpoint > 1, "checkpoint 1 did not cancel");
    } while (fj_cancel_requested(&cancel_token));
    ck_assert_int_gt(checkpoint, 2 * test.scenario->min_job_count);
    destroy_fixture(&test);
}

TEST_ROUNDS(failure_of_each_allocation_keeps_invariants, COUNT_OF(scenarios))
{
    fixture test = create_fixture(&scenarios[round]);
    bool has_failed = true;
    for (size_t attempt = 0; has_failed; attempt++) {
        test_fail_allocation(attempt / 2, attempt % 2);
        test.status = call_api(&test);
        has_failed = test_restore_allocation();
        expect_invariants(&test, has_failed ? FJ_ENOMEM : FJ_OK);
    }
    destroy_fixture(&test);
}

/* ---- Callbacks that fail or unwind ---- */

enum { CALLBACK_ERROR = 42, STATUS_UNWOUND = -1000 };

static void run_on_new_thread(void *(*function)(void *), void *argument)
{
    pthread_t thread;
    ck_assert_int_eq(pthread_create(&thread, nullptr, function, argument), 0);
    ck_assert_int_eq(pthread_join(thread, nullptr), 0);
}

typedef struct progress_fault {
    long calls_until_fault;
    bool unwinds;
    double previous_fraction;
} progress_fault;

static int inject_progress_fault(double fraction, void *ctx)
{
    progress_fault *fault = ctx;
    EXPECT(fraction >= fault->previous_fraction && fraction <= 1, "fraction %g follows %g",
           fraction, fault->previous_fraction);
    fault->previous_fraction = fraction;
    if (--fault->calls_until_fault != 0)
        return 0;
    if (fault->unwinds)
        pthread_exit(nullptr);
    return CALLBACK_ERROR;
}

static void *call_api_on_thread(void *argument)
{
    fixture *test = argument;
    test->status = STATUS_UNWOUND;
    test->status = call_api(test);
    return nullptr;
}

/* Odd rounds call pthread_exit(), and even rounds return an error. */
TEST_ROUNDS(fault_in_each_progress_report_keeps_invariants, 2 * COUNT_OF(scenarios))
{
    fixture test = create_fixture(&scenarios[round / 2]);
    progress_fault fault;
    test.opts.progress = inject_progress_fault;
    test.opts.progress_ctx = &fault;
    long report = 0;
    do {
        fault = (progress_fault){++report, .unwinds = round % 2};
        run_on_new_thread(call_api_on_thread, &test);
        ck_assert_int_eq(test.status == FJ_OK, fault.calls_until_fault > 0);
        expect_invariants(&test, fault.unwinds ? STATUS_UNWOUND : CALLBACK_ERROR);
    } while (test.status != FJ_OK);
    ck_assert_int_gt(report, 1);
    destroy_fixture(&test);
}

typedef struct comparator_fault {
    void *elements;
    size_t count, size;
    fj_opts opts;
    long exit_comparison; /* counted from 1 on the caller's thread; 0: none */
    long comparison_count;
    int status;
} comparator_fault;

/* nullptr on workers. */
static thread_local comparator_fault *current_fault;

static int compare_or_exit(const void *a, const void *b, void *ctx)
{
    if (current_fault && ++current_fault->comparison_count == current_fault->exit_comparison)
        pthread_exit(nullptr);
    return compare_u32(a, b, ctx);
}

static void *sort_with_on_thread(void *argument)
{
    comparator_fault *fault = current_fault = argument;
    fault->comparison_count = 0;
    fault->status = STATUS_UNWOUND;
    fault->status = fj_sort_with(fault->elements, fault->count, fault->size, compare_or_exit,
                                 nullptr, &fault->opts);
    return nullptr;
}

/* The counts cover one chunk, jobs below the serial cutoff, and scheduled jobs. Odd rounds are
 * parallel, so there the caller may finish before its comparator exits. */
TEST_ROUNDS(unwinding_from_comparator_keeps_invariants, 8)
{
    static const size_t sizes[] = {4, 16, 60, 80}, counts[] = {2, 13, 32, 40, 100, 700, 5000};
    size_t size = sizes[round / 2];
    bool is_parallel = round % 2;
    fj_pool *pool = test_pool(4);
    for (size_t i = 0; i < COUNT_OF(counts); i++) {
        size_t count = counts[i];
        test_array input = create_keys(FJ_U32, count * size / 4, DATA_RANDOM_BITS);
        test_array elements = test_clone_array(&input);
        uint64_t input_hash = hash_multiset(input.view.data, count, size);
        comparator_fault fault = {elements.view.data, count, size};
        fault.opts = (fj_opts){.max_workers = 1, .flags = i % 2 ? FJ_DESCENDING : 0};
        run_on_new_thread(sort_with_on_thread, &fault);
        long total = fault.comparison_count;
        if (is_parallel)
            fault.opts = (fj_opts){.pool = pool, .flags = fault.opts.flags, .grain = 1};
        for (long next = 1; next <= total; next += 1 + total / (long)test_trials(150)) {
            memcpy(fault.elements, input.view.data, count * size);
            fault.exit_comparison = next;
            run_on_new_thread(sort_with_on_thread, &fault);
            bool has_exited = !is_parallel || fault.comparison_count >= next;
            ck_assert_int_eq(fault.status, has_exited ? STATUS_UNWOUND : FJ_OK);
            ck_assert_int_eq(live_allocation_count, 0);
            EXPECT(hash_multiset(fault.elements, count, size) == input_hash,
                   "%zu elements are not a permutation after comparison %ld", count, next);
        }
        test_free_array(&elements);
        test_free_array(&input);
    }
    EXPECT_OK(fj_pool_destroy(pool));
}
