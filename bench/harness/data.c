/* Generates seeded inputs of every type and distribution (SplitMix64), and owns their buffers. */
#include "internal.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

const char *const bench_distribution_names[BENCH_DISTRIBUTION_COUNT] = {
    "uniform",   "normal",  "exponential", "log-uniform",   "zipf",       "few-distinct",
    "all-equal", "sorted",  "reversed",    "nearly-sorted", "organ-pipe", "sawtooth",
    "clusters",  "outlier", "timestamps",  "small-values"};

enum { CACHE_LINE_SIZE = 64, MAX_BUFFERS = 256, BLOCK_LENGTH = 1024 };

static void *buffers[MAX_BUFFERS];
static size_t buffer_count;
static uint64_t random_state, parameter_state;

void reset_data(uint64_t seed)
{
    while (buffer_count > 0)
        free(buffers[--buffer_count]);
    random_state = seed;
    parameter_state = ~seed;
}

void *bench_alloc(size_t count, size_t size)
{
    size_t bytes = (count * size / CACHE_LINE_SIZE + 1) * CACHE_LINE_SIZE;
    void *buffer = buffer_count < MAX_BUFFERS ? aligned_alloc(CACHE_LINE_SIZE, bytes) : nullptr;
    if (!buffer)
        bench_fail("cannot allocate %zu bytes (%zu of %d buffers in use)", bytes, buffer_count,
                   MAX_BUFFERS);
    buffers[buffer_count++] = buffer;
    return memset(buffer, 0, bytes);
}

static uint64_t mix_bits(uint64_t bits)
{
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
    return bits ^ bits >> 31;
}

uint64_t bench_draw_random(void)
{
    return mix_bits(random_state += 0x9e3779b97f4a7c15);
}

uint64_t draw_parameter_bits(void)
{
    return mix_bits(parameter_state += 0x9e3779b97f4a7c15);
}

/* A distribution yields fractions of the value range, in 0.64 fixed point. */
static double fixed_to_double(uint64_t fraction)
{
    return (double)(int64_t)(fraction >> 11) * 0x1p-53;
}

static uint64_t double_to_fixed(double unit)
{
    return (uint64_t)(fmin(fmax(unit, 0), 1 - 0x1p-53) * 0x1p64);
}

/* Increases with `i`, in uneven steps. */
static uint64_t get_ramp_value(size_t i, size_t n, uint64_t noise)
{
    uint64_t step = UINT64_MAX / n;
    return i * step + (uint64_t)(fixed_to_double(noise) * 0.5 * (double)step);
}

static uint64_t draw_fraction(bench_distribution distribution, size_t i, size_t n, uint64_t salt)
{
    uint64_t noise = bench_draw_random();
    switch (distribution) {
    case BENCH_NORMAL:
        return double_to_fixed(0.5 + sqrt(-2 * log(1 - fixed_to_double(noise))) *
                                         cos(2 * M_PI * fixed_to_double(bench_draw_random())) / 12);
    case BENCH_EXPONENTIAL:
        return double_to_fixed(-log(1 - fixed_to_double(noise)) / 24);
    case BENCH_LOG_UNIFORM:
        return double_to_fixed(exp2(-64 * fixed_to_double(noise)));
    case BENCH_ZIPF: /* a million values, the k-th about 1/k as common as the first */
        return mix_bits(salt + (uint64_t)exp2(20 * fixed_to_double(noise)));
    case BENCH_FEW_DISTINCT:
        return mix_bits(salt + noise % 16);
    case BENCH_ALL_EQUAL:
        return salt;
    case BENCH_SORTED:
        return get_ramp_value(i, n, noise);
    case BENCH_REVERSED:
        return get_ramp_value(n - 1 - i, n, noise);
    case BENCH_NEARLY_SORTED:
        return noise % 100 == 0 ? noise : get_ramp_value(i, n, noise);
    case BENCH_ORGAN_PIPE:
        return get_ramp_value(2 * i < n ? 2 * i : 2 * (n - 1 - i), n, noise);
    case BENCH_SAWTOOTH:
        return get_ramp_value(i % (n / 32 + 2), n / 32 + 2, noise);
    case BENCH_CLUSTERS:
        return mix_bits(salt + noise % 32) ^ noise >> 20;
    case BENCH_OUTLIER:
        return i == n / 2 ? UINT64_MAX : noise >> 12;
    case BENCH_TIMESTAMPS: /* a narrow ascending range, with up to 64 indices of jitter */
        return (3ULL << 62) + (get_ramp_value(i + noise % 64, n + 64, noise) >> 8);
    default:
        return noise;
    }
}

static void store_integers(void *out, size_t size, const uint64_t *values, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (size == 1)
            ((uint8_t *)out)[i] = (uint8_t)values[i];
        else if (size == 2)
            ((uint16_t *)out)[i] = (uint16_t)values[i];
        else if (size == 4)
            ((uint32_t *)out)[i] = (uint32_t)values[i];
        else
            ((uint64_t *)out)[i] = values[i];
    }
}

static void store_fractions(void *out, fj_type type, uint64_t *fractions, size_t count,
                            bench_values range)
{
    size_t size = fj_type_size(type);
    double width = range.high - range.low;
    if (type == FJ_F64) {
        for (size_t i = 0; i < count; i++)
            ((double *)out)[i] =
                range.low + width * ((double)(int64_t)(fractions[i] >> 1) * 0x1p-63);
    } else if (type == FJ_F32) {
        float max_value = nextafterf((float)range.high, -INFINITY);
        for (size_t i = 0; i < count; i++) {
            float value = (float)(range.low + width * fixed_to_double(fractions[i]));
            ((float *)out)[i] = value < max_value ? value : max_value;
        }
    } else {
        bool is_signed = fj_type_name(type)[0] == 'i';
        for (size_t i = 0; i < count; i++)
            fractions[i] = width > 0
                               ? (uint64_t)(int64_t)range.low +
                                     (uint64_t)(width * fixed_to_double(fractions[i]))
                               : (fractions[i] ^ (uint64_t)is_signed << 63) >> (64 - 8 * size);
        store_integers(out, size, fractions, count);
    }
}

static bench_values resolve_range(fj_type type, bench_values values)
{
    bool is_default = values.low == 0 && values.high == 0;
    if (is_default && type >= FJ_F32)
        values.high = 1;
    else if (is_default && values.distribution == BENCH_SMALL_VALUES)
        values.high = fj_type_size(type) == 1 ? 100 : 1000;
    else if (values.distribution == BENCH_SMALL_VALUES)
        values.high = values.low + (values.high - values.low) / 16;
    return values;
}

void *bench_generate_data(fj_type type, size_t n, size_t copy_count, bench_values values)
{
    size_t size = fj_type_size(type);
    char *data = bench_alloc(n * copy_count, size);
    values = resolve_range(type, values);
    for (size_t copy = 0; copy < copy_count; copy++) {
        uint64_t salt = bench_draw_random();
        for (size_t start = 0; start < n; start += BLOCK_LENGTH) {
            uint64_t fractions[BLOCK_LENGTH];
            size_t count = n - start < BLOCK_LENGTH ? n - start : BLOCK_LENGTH;
            for (size_t i = 0; i < count; i++)
                fractions[i] = draw_fraction(values.distribution, start + i, n, salt);
            store_fractions(data + (copy * n + start) * size, type, fractions, count, values);
        }
    }
    return data;
}

bench_job bench_make_job(fj_type type, size_t n, size_t copy_count, bench_values values,
                         fj_type out_type, size_t out_count)
{
    size_t out_size = out_count * fj_type_size(out_type);
    return (bench_job){.n = n,
                       .type = type,
                       .in = bench_generate_data(type, n, copy_count, values),
                       .in_size = n * fj_type_size(type),
                       .out_type = out_type,
                       .out = bench_alloc(copy_count, out_size),
                       .out_size = out_size};
}

double bench_load_element(const void *data, fj_type type, size_t index)
{
    switch (type) {
    case FJ_I8:
        return ((const int8_t *)data)[index];
    case FJ_U8:
        return ((const uint8_t *)data)[index];
    case FJ_I16:
        return ((const int16_t *)data)[index];
    case FJ_U16:
        return ((const uint16_t *)data)[index];
    case FJ_I32:
        return ((const int32_t *)data)[index];
    case FJ_U32:
        return ((const uint32_t *)data)[index];
    case FJ_I64:
        return (double)((const int64_t *)data)[index];
    case FJ_U64:
        return (double)((const uint64_t *)data)[index];
    case FJ_F32:
        return ((const float *)data)[index];
    default:
        return ((const double *)data)[index];
    }
}
