/* Floating-point results whose bits are the same on every architecture, compiler and tier. The
 * other suites check their values. A change of grouping changes users' results, and these hashes.
 */
#include "test.h"

#include <inttypes.h>
#include <math.h>

enum { MAX_COUNT = 300007, COLUMNS = 7, GROUPS = 37 };

static double doubles[MAX_COUNT], near_one[MAX_COUNT], out[MAX_COUNT];
static float floats[MAX_COUNT], near_one_floats[MAX_COUNT];
static uint8_t groups[MAX_COUNT];

/* Independent of FJ_TEST_SEED. Every step is exact. */
static void fill_inputs(void)
{
    uint64_t state = 1;
    for (size_t i = 0; i < MAX_COUNT; i++) {
        state = state * 6364136223846793005u + 1442695040888963407u;
        int64_t mantissa = (int64_t)(state >> 11) - (INT64_C(1) << 52);
        doubles[i] = ldexp((double)mantissa, (int)(state >> 7 & 15) - 60);
        floats[i] = (float)doubles[i];
        near_one[i] = 1 + ldexp((double)(mantissa >> 12), -48);
        near_one_floats[i] = (float)near_one[i];
        groups[i] = (uint8_t)((state >> 33) % GROUPS);
    }
}

typedef struct inputs {
    fj_array values, factors;
    size_t count;
    fj_op op;
} inputs;

/* Each of these returns the number of results that it stored in `out`. */

static size_t run_reduce(const inputs *in)
{
    fj_array values = in->op == FJ_PRODUCT ? in->factors : in->values;
    EXPECT_OK(fj_reduce(values, in->op, FJ_SCALAR(out), nullptr));
    return 1;
}

static size_t run_reduce_columns(const inputs *in)
{
    ptrdiff_t size = in->values.stride;
    fj_array matrix = fj_array_2d(in->values.data, in->count / COLUMNS, COLUMNS, in->values.type,
                                  COLUMNS * size, size);
    EXPECT_OK(fj_reduce(matrix, in->op, FJ_ARRAY(out, COLUMNS), FJ_OPTS(.flags = FJ_PER_COLUMN)));
    return COLUMNS;
}

static size_t run_dot(const inputs *in)
{
    EXPECT_OK(fj_dot(in->values, in->factors, FJ_SCALAR(out), nullptr));
    return 1;
}

static size_t run_describe(const inputs *in)
{
    fj_summary summary;
    EXPECT_OK(fj_describe(in->values, &summary, nullptr));
    out[0] = summary.mean;
    out[1] = summary.variance;
    return 2;
}

static size_t run_scan(const inputs *in)
{
    fj_array values = in->op == FJ_PRODUCT ? in->factors : in->values;
    EXPECT_OK(fj_scan(values, in->op, FJ_ARRAY(out, in->count), nullptr));
    return in->count;
}

static size_t run_weighted_histogram(const inputs *in)
{
    EXPECT_OK(fj_histogram_weighted(in->factors, in->values, fj_bins_uniform(GROUPS, 0.99, 1.01),
                                    out, nullptr, nullptr));
    return GROUPS;
}

static size_t run_group_by(const inputs *in)
{
    EXPECT_OK(fj_group_by(FJ_ARRAY(groups, in->count), in->values, in->op, FJ_ARRAY(out, GROUPS),
                          nullptr));
    return GROUPS;
}

static size_t run_quantiles(const inputs *in)
{
    const double levels[] = {0.001, 1 / 3.0, 0.77};
    EXPECT_OK(fj_quantiles(in->values, levels, COUNT_OF(levels), out, nullptr));
    return COUNT_OF(levels);
}

static uint64_t hash_results(size_t (*call)(const inputs *), fj_op op)
{
    const size_t counts[] = {29, 1001, MAX_COUNT};
    uint64_t hash = 0;
    for (size_t i = 0; i < 2 * COUNT_OF(counts); i++) {
        size_t count = counts[i / 2];
        inputs in = {i % 2 ? FJ_ARRAY(floats, count) : FJ_ARRAY(doubles, count),
                     i % 2 ? FJ_ARRAY(near_one_floats, count) : FJ_ARRAY(near_one, count), count,
                     op};
        for (size_t k = 0, result_count = call(&in); k < result_count; k++) {
            uint64_t bits;
            memcpy(&bits, &out[k], sizeof bits);
            hash = (hash ^ hash >> 29 ^ bits) * 0x9e3779b97f4a7c15u;
        }
    }
    return hash;
}

TEST_TIERS(float_results_match_golden_hashes)
{
    static const struct {
        size_t (*call)(const inputs *);
        fj_op op;
        uint64_t hash;
    } cases[] = {
        {run_reduce, FJ_SUM, 0xeed7b0f631796eb0},
        {run_reduce, FJ_PRODUCT, 0xe0d03c1e8e3ce665},
        {run_reduce, FJ_MEAN, 0x41bb5c5cba296ec9},
        {run_reduce, FJ_VAR_SAMPLE, 0x094ce6185ea31bc0},
        {run_reduce_columns, FJ_SUM, 0x324dfc75855117f2},
        {run_reduce_columns, FJ_VAR_POP, 0x641c093c603e6904},
        {run_dot, FJ_SUM, 0x5d43589ec8995b10},
        {run_describe, FJ_VAR_POP, 0x8b2929bc7dda6b60},
        {run_scan, FJ_SUM, 0x7cc83217711c242c},
        {run_scan, FJ_PRODUCT, 0x71e73efa3356bf75},
        {run_weighted_histogram, FJ_SUM, 0x2ea817a0c01b3e63},
        {run_group_by, FJ_SUM, 0xad26851062a02281},
        {run_group_by, FJ_MEAN, 0x67319451191b65bd},
        {run_group_by, FJ_VAR_POP, 0x2793062fa2e89c02},
        {run_quantiles, FJ_SUM, 0xbde41a79d95f3ecd},
    };
    fill_inputs();
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        uint64_t hash = hash_results(cases[i].call, cases[i].op);
        EXPECT(hash == cases[i].hash, "case %zu has hash 0x%016" PRIx64, i, hash);
    }
}
