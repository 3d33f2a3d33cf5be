/* The classifier's balance, which no result reveals, and the sample sort's worst-case inputs. */
#include "algos/sort/keys/classifier.h"
#include "algos/sort/keys/block_partition.h"
#include "oracle.h"

static size_t get_max_bucket_size(const fj_array *keys, size_t bucket_count, bool is_descending)
{
    fj_sorter sorter = fj_make_sorter(nullptr, keys->type, is_descending);
    fj_key_sample *sample = fj_allocate_scratch(1, sizeof *sample);
    uint32_t *buckets = test_alloc(keys->columns, sizeof *buckets);
    size_t *sizes = test_alloc(bucket_count, sizeof *sizes), max_size = 0;
    fj_take_key_sample(&sorter, keys->data, keys->columns, bucket_count, sample);
    fj_classifier classifier = fj_fit_classifier(&sorter, sample, bucket_count, 128);
    sorter.classifier->classify(keys->data, keys->columns, &classifier, buckets);
    for (size_t i = 0; i < keys->columns; i++) {
        EXPECT(buckets[i] < bucket_count, "bucket %u of %zu", buckets[i], bucket_count);
        sizes[buckets[i]]++;
        max_size = FJ_MAX_OF(max_size, sizes[buckets[i]]);
    }
    free(sizes);
    free(buckets);
    fj_free_scratch(sample);
    return max_size;
}

TEST_TIERS(classifier_balances_smooth_distributions)
{
    enum { COUNT = 1 << 16, BUCKET_COUNT = 256 };
    static const test_distribution distributions[] = {DATA_RANDOM_BITS, DATA_UNIFORM, DATA_NORMAL,
                                                      DATA_LOG_UNIFORM, DATA_ORGAN_PIPE};
    for (fj_type type = FJ_I32; type <= FJ_F64; type++) {
        for (size_t i = 0; i < COUNT_OF(distributions); i++) {
            bool is_skewed = distributions[i] == DATA_LOG_UNIFORM;
            if (is_skewed && !fj_type_is_unsigned_integer(type))
                continue;
            test_array keys = create_keys(type, COUNT, distributions[i]);
            /* The smallest log-uniform keys are duplicates, which no classifier can separate. */
            size_t limit = is_skewed ? COUNT / 8 : 6 * COUNT / BUCKET_COUNT;
            size_t size =
                get_max_bucket_size(&keys.view, BUCKET_COUNT, !is_skewed && test_below(2));
            EXPECT(size <= limit, "%zu %s keys of distribution %d share a bucket, expected <= %zu",
                   size, fj_type_name(type), (int)distributions[i], limit);
            test_free_array(&keys);
        }
    }
}

/* Only the sampled keys have one value (round 0), five values (1) or a narrow range (2). */
TEST_ROUNDS(sort_tolerates_unrepresentative_sample, 3)
{
    enum { COUNT = 200000 };
    fj_opts opts = {.pool = test_pool(8), .grain = 4096};
    fj_call call;
    fj_call_init(&call, "test", &opts);
    size_t sample_count = fj_get_key_sample_count(
        fj_plan_block_partition(COUNT, 8, fj_get_sort_thread_count(&call, COUNT)).bucket_count);
    test_array keys = create_keys(FJ_U64, COUNT, DATA_RANDOM_BITS);
    for (size_t i = 0; i < sample_count; i++)
        test_set_bits(&keys.view, fj_get_sample_index(i, COUNT / sample_count),
                      round == 2 ? i : i % (1 + 4 * (size_t)round));
    check_sort(keys, &opts);
    EXPECT_OK(fj_pool_destroy(opts.pool));
}

/* At every scale most keys are in a small part of the range, so each level leaves a large bucket.
 */
TEST_TIERS(sort_recurses_on_nested_clusters)
{
    enum { COUNT = 200000 };
    fj_pool *pool = test_pool(4);
    test_array keys = create_keys(FJ_I64, COUNT, DATA_RANDOM_BITS);
    for (size_t i = 0; i < COUNT; i++) {
        size_t scale = test_below(16);
        ((int64_t *)keys.view.data)[i] >>= scale < 3 ? 17 * scale : 53;
    }
    check_sort(keys, FJ_OPTS(.pool = pool, .grain = 4096));
    EXPECT_OK(fj_pool_destroy(pool));
}

/* A distinct count of 1 stands for a heavy hitter that is half of the keys. */
TEST_TIERS(sort_handles_duplicates_at_each_key_width)
{
    static const size_t distinct_counts[] = {3, 12, 300, 1};
    for (size_t trial = 0; trial < 2 * COUNT_OF(distinct_counts); trial++) {
        fj_type type = trial % 2 ? FJ_F64 : FJ_I32;
        size_t count = 1100000 / fj_get_type_size(type),
               distinct_count = distinct_counts[trial / 2];
        test_array keys = create_keys(type, count, DATA_RANDOM_BITS);
        for (size_t i = distinct_count; i < count - 5; i++)
            if (distinct_count > 1 || test_below(2))
                test_set_bits(&keys.view, i, test_get_bits(&keys.view, test_below(distinct_count)));
        check_sort(keys, nullptr);
    }
}

TEST(sort_tolerates_oversubscription)
{
    fj_pool *pool = test_pool(128);
    check_sort(create_keys(FJ_F32, 700000, DATA_NORMAL), FJ_OPTS(.pool = pool, .grain = 1));
    check_sort(create_keys(FJ_I16, 150000, DATA_NORMAL), FJ_OPTS(.pool = pool, .grain = 1));
    EXPECT_OK(fj_pool_destroy(pool));
}

TEST(block_partition_plan_meets_memory_bound)
{
    for (size_t count = 1 << 15; count < (size_t)1 << 44; count += count / 2) {
        for (unsigned threads = 1; threads <= FJ_MIN_OF(count / 4096, 1024); threads *= 2) {
            for (size_t key_size = 4; key_size <= 8; key_size *= 2) {
                fj_block_partition_plan plan = fj_plan_block_partition(count, key_size, threads);
                size_t bound = FJ_MAX_OF((30 + 4 * (size_t)threads) << 20, count * key_size / 50);
                EXPECT(plan.scratch_bytes <= FJ_MIN_OF(bound, 2 * count * key_size) &&
                           plan.thread_count <= threads && count / plan.block_length < UINT32_MAX,
                       "%zu bytes for %zu keys on %u threads", plan.scratch_bytes, count, threads);
            }
        }
    }
}
