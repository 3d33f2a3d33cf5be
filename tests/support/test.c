#include "test.h"

#include <setjmp.h>
#include <stdio.h>

#include "algos/common/dispatch.h"

static thread_local uint64_t random_state;
static jmp_buf skip_target;
static const char *test_name;

void test_run(const char *name, void (*body)(int round), int round, unsigned traits)
{
    const char *seed = getenv("FJ_TEST_SEED");
    random_state = (seed ? strtoull(seed, nullptr, 10) : 1) << 20 | (unsigned)round;
    if (traits & TEST_PER_TIER)
        fj_set_tier((fj_tier)round);
    test_name = name;
    if (setjmp(skip_target) == 0)
        body(round);
}

/* libcheck has no skipped state, so tests/summary.py subtracts these lines from its count. */
void test_skip(const char *reason)
{
    printf("Skipped: %s: %s\n", test_name, reason);
    fflush(stdout);
    longjmp(skip_target, 1);
}

uint64_t test_random(void)
{
    __extension__ typedef unsigned __int128 product;
    random_state += UINT64_C(0x9e3779b97f4a7c15);
    product mixed = (product)random_state * (random_state ^ UINT64_C(0xd1342543de82ef95));
    return (uint64_t)(mixed >> 64) ^ (uint64_t)mixed;
}

size_t test_trials(size_t count)
{
    return getenv("FJ_TEST_BRIEF") ? fj_div_up(count, 3) : count;
}

size_t test_below(size_t bound)
{
    return test_random() % bound;
}

double test_unit(void)
{
    return (double)(test_random() >> 11) * 0x1p-53;
}

void test_fill_random(void *bytes, size_t size)
{
    for (size_t at = 0; at < size; at += 8)
        memcpy((char *)bytes + at, &(uint64_t){test_random()}, FJ_MIN_OF(8, size - at));
}

void *test_alloc(size_t count, size_t size)
{
    void *memory = calloc(FJ_MAX_OF(count, 1), size);
    EXPECT(memory, "no memory for %zu x %zu bytes", count, size);
    return memory;
}

fj_pool *test_pool(unsigned parallelism)
{
    fj_pool *pool;
    EXPECT_OK(fj_pool_create(
        &pool, &(fj_pool_config){.parallelism = parallelism, .pinning = FJ_PIN_NONE}));
    return pool;
}
