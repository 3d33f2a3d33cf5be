/* Every counting algorithm against the oracle. */
#include "oracle.h"

static unsigned generate_flags(void)
{
    return (unsigned)test_random() & (FJ_CLAMP | FJ_DROP_OUTSIDE | FJ_ACCUMULATE | FJ_SKIP_NAN);
}

/* Fills `output` with random bytes, and returns its expected contents after an empty input. */
static void *randomize_output(void *output, size_t size, unsigned flags)
{
    void *expected = test_alloc(size + 1, 1);
    test_fill_random(output, size);
    if (flags & FJ_ACCUMULATE)
        memcpy(expected, output, size);
    return expected;
}

/* A mask of any type and shape, with runs of clear, set and mixed elements. */
static test_array generate_mask(const fj_array *values, unsigned flags)
{
    fj_type type = test_below(2) ? FJ_U8 : test_random_integer_type();
    size_t count =
        flags & FJ_PER_COLUMN && test_below(3) ? values->rows : fj_view_get_count(values);
    test_array mask =
        count == values->rows || test_below(2)
            ? test_create_random_array(type, count)
            : test_create_array(type, values->rows, values->columns, test_random_layout());
    for (size_t i = 0; i < count;) {
        size_t end = i + test_random_length(5000), selected_halves = test_below(3);
        for (; i < end && i < count; i++)
            if (test_below(2) < selected_halves)
                test_set_bits(&mask.view, i, UINT64_C(1) << test_below(8 * fj_type_size(type)));
    }
    return mask;
}

/* Uses a mask in a third of the trials. Frees `values` and `bins`. */
static void check_1d(test_array values, tabulated_bins bins, unsigned flags, size_t trial)
{
    bool has_mask = trial % 3 == 1;
    test_array mask = has_mask ? generate_mask(&values.view, flags) : (test_array){};
    size_t bin_count = bins.bins.count, columns = values.view.columns;
    size_t table_count = flags & FJ_PER_ROW      ? values.view.rows
                         : flags & FJ_PER_COLUMN ? columns
                                                 : 1;
    uint64_t *counts = test_alloc(table_count * bin_count + 1, sizeof *counts);
    fj_outside *outside = test_alloc(table_count + 1, sizeof *outside);
    uint64_t *expected = randomize_output(counts, table_count * bin_count * sizeof *counts, flags);
    fj_outside *expected_outside = randomize_output(outside, table_count * sizeof *outside, flags);
    fill_around_edges(&values.view, &bins);
    bool passes_outside = test_below(4);
    int expected_status = FJ_OK;
    for (size_t i = 0; i < values.count; i++) {
        if (has_mask && !test_get_bits(&mask.view, mask.count == values.count ? i : i / columns))
            continue;
        size_t table = flags & FJ_PER_ROW ? i / columns : flags & FJ_PER_COLUMN ? i % columns : 0;
        ptrdiff_t bin =
            find_bin(&bins, test_get_value(&values.view, i), flags, &expected_outside[table]);
        unsigned permitting_flags = FJ_DROP_OUTSIDE | (bin == BIN_NAN ? FJ_SKIP_NAN : 0);
        if (bin >= 0)
            expected[table * bin_count + bin]++;
        else if (!passes_outside && !(flags & permitting_flags))
            expected_status = FJ_ERANGE;
    }

    fj_opts opts = test_random_opts(flags);
    fj_outside *argument = passes_outside ? outside : nullptr;
    int status =
        has_mask ? fj_histogram_masked(values.view, mask.view, bins.bins, counts, argument, &opts)
                 : fj_histogram(values.view, bins.bins, counts, argument, &opts);
    EXPECT(status == expected_status, "trial %zu returned %d: %s", trial, status, fj_last_error());
    expect_equal_counts(counts, expected, table_count * bin_count, trial);
    EXPECT(!passes_outside || !memcmp(outside, expected_outside, table_count * sizeof *outside),
           "trial %zu: outside differs from the oracle", trial);
    free(counts), free(outside), free(expected), free(expected_outside), free(bins.edges);
    test_free_array(&values);
    if (has_mask)
        test_free_array(&mask);
}

static void check_random_1d(size_t length, size_t bin_count, size_t trial)
{
    fj_type type = test_random_type();
    test_array values = test_create_random_array(type, length);
    tabulated_bins bins = generate_bins(type, bin_count);
    check_1d(values, bins, generate_flags(), trial);
}

TEST_TIERS(short_inputs_match_oracle)
{
    for (size_t trial = 0; trial < test_trials(2500); trial++)
        check_random_1d(test_random_length(1500) - 1, test_random_length(400), trial);
}

TEST_TIERS(long_inputs_match_oracle)
{
    for (size_t trial = 0; trial < test_trials(150); trial++)
        check_random_1d(2000 + test_random_length(150000),
                        test_random_length(trial % 2 ? 300 : 30000), trial);
}

TEST_TIERS(large_tables_match_oracle)
{
    for (size_t trial = 0; trial < test_trials(10); trial++)
        check_random_1d(66000 + test_random_length(100000), 40000 + test_random_length(300000),
                        trial);
}

TEST_TIERS(partitioned_tables_match_oracle)
{
    for (size_t trial = 0; trial < test_trials(4); trial++)
        check_1d(test_create_random_array(trial % 2 ? FJ_I32 : FJ_U64, 400000),
                 tabulate_bins(fj_bins_index((1 << 20) + 1 + test_below(3) * 65535)),
                 generate_flags(), trial);
}

/* The counter layout depends on the bin count, and only long inputs use the specialized ones. */
TEST_TIERS(every_small_table_layout_matches_oracle)
{
    enum { MAX_LENGTH = 1100000 };
    uint32_t *values = test_alloc(MAX_LENGTH, sizeof *values);
    for (size_t bins = 1; bins <= 257; bins += bins < 92 || bins > 250 ? 1 : 23) {
        size_t length = (bins <= 88 ? 40000 : MAX_LENGTH) - test_below(1024);
        uint64_t counts[257], expected[257] = {};
        for (size_t i = 0; i < length; i++)
            expected[values[i] = (uint32_t)(i / 5000 == 3 ? bins - 1 : test_below(bins))]++;
        EXPECT_OK(fj_histogram(FJ_ARRAY(values, length), fj_bins_index(bins), counts, nullptr,
                               FJ_OPTS(.max_workers = 1 + (bins % 5 == 0))));
        expect_equal_counts(counts, expected, bins, bins);
    }
    free(values);
}

/* Contiguous values are read in slices, and a power of two is fused with the counting. */
TEST_TIERS(split_blocks_match_oracle)
{
    static const fj_type types[] = {FJ_I32, FJ_F32, FJ_U64, FJ_F64};
    for (size_t trial = 0; trial < test_trials(12); trial++) {
        fj_type type = types[trial % COUNT_OF(types)];
        size_t bin_count = (size_t)4 << trial / 2 % 6;
        check_1d(test_create_array(type, 1, 140000 + test_below(5000), LAYOUT_CONTIGUOUS),
                 type == FJ_I32 ? tabulate_bins(fj_bins_modulo(bin_count))
                                : generate_bins(type, bin_count),
                 generate_flags(), 3 * trial);
    }
}

TEST(split_blocks_in_long_leaves_are_counted_once)
{
    enum { LENGTH = 17'000'001, BIN_COUNT = 128 };
    int32_t *values = test_alloc(LENGTH, sizeof *values);
    uint64_t counts[BIN_COUNT], expected[BIN_COUNT] = {};
    for (uint32_t i = 0; i < LENGTH; i++) {
        values[i] = (int32_t)(i * 0x9e3779b9 ^ i * i >> 9);
        expected[values[i] & (BIN_COUNT - 1)]++;
    }
    EXPECT_OK(fj_histogram(FJ_ARRAY(values, LENGTH), fj_bins_modulo(BIN_COUNT), counts, nullptr,
                           FJ_OPTS(.max_workers = 2)));
    expect_equal_counts(counts, expected, BIN_COUNT, 0);
    free(values);
}

/* Long enough to be counted by bit pattern. Round 1 has a mask and two channels. */
TEST_SLOW_ROUNDS(raw_halves_match_oracle, 3)
{
    fj_type type = round == 2 ? FJ_BF16 : FJ_F16;
    size_t channel_count = round == 1 ? 2 : 1;
    check_1d(
        test_create_array(type, (1 << 20) + test_below(3000), channel_count, LAYOUT_CONTIGUOUS),
        generate_bins(type, 50), generate_flags() | (round == 1 ? FJ_PER_COLUMN : 0),
        (size_t)round);
}

/* Long enough for sorted pairs, with a constant run that makes a hot pair. */
TEST_TIERS(raw_bytes_match_oracle)
{
    for (size_t trial = 0; trial < 3; trial++) {
        size_t length = 2200000 + test_below(5000), distinct_count = trial ? 3 + 3 * trial : 256;
        uint8_t *bytes = test_alloc(length, 1);
        uint64_t counts[256], expected[256] = {};
        for (size_t i = 0; i < length; i++) {
            bytes[i] = (uint8_t)(i / 50000 == 3 ? 255 : test_below(distinct_count) * 37);
            expected[bytes[i]]++;
        }
        EXPECT_OK(fj_histogram(FJ_BYTES(bytes, length), fj_bins_index(256), counts, nullptr,
                               FJ_OPTS(.max_workers = 1 + trial % 2)));
        expect_equal_counts(counts, expected, 256, trial);
        free(bytes);
    }
}

TEST_TIERS(per_row_and_per_column_tables_match_oracle)
{
    for (size_t trial = 0; trial < test_trials(250); trial++) {
        fj_type type = test_random_type();
        size_t extents[2] = {test_random_length(700) - 1};
        extents[1] = test_random_length(100000 / (extents[0] + 1)) - 1;
        size_t rows = extents[trial % 2], columns = extents[1 - trial % 2];
        bool is_per_row = test_below(2);
        size_t bin_count = test_random_length(100000 / ((is_per_row ? rows : columns) + 1) + 1);
        check_1d(test_create_array(type, rows, columns, test_random_layout()),
                 generate_bins(type, bin_count),
                 generate_flags() | (is_per_row ? FJ_PER_ROW : FJ_PER_COLUMN), trial);
    }
}

TEST_TIERS(short_tables_match_oracle)
{
    for (size_t trial = 0; trial < test_trials(600); trial++) {
        fj_type type = test_random_type();
        size_t rows = test_random_length(64), columns = test_random_length(1100 / rows);
        check_1d(test_create_array(type, rows, columns, test_random_layout()),
                 generate_bins(type, test_random_length(40)),
                 generate_flags() | (trial % 2 ? FJ_PER_ROW : FJ_PER_COLUMN), trial);
    }
}

TEST_SLOW_ROUNDS(long_rows_and_columns_match_oracle, 4)
{
    size_t rows = round % 2 ? 3 : 70000, columns = round % 2 ? 70000 : 5;
    check_1d(test_create_array(FJ_F32, rows, columns, test_random_layout()),
             generate_bins(FJ_F32, 100),
             generate_flags() | (round / 2 ? FJ_PER_ROW : FJ_PER_COLUMN), (size_t)round % 2);
}

TEST_TIERS(interleaved_channels_match_oracle)
{
    static const fj_type types[] = {FJ_U8, FJ_U8, FJ_I8, FJ_U16, FJ_I16};
    for (size_t trial = 0; trial < test_trials(60); trial++) {
        fj_type type = types[test_below(COUNT_OF(types))];
        size_t level_count = (size_t)1 << 8 * fj_type_size(type), samples = 1 + test_below(5);
        size_t pixel_count = 500 + (test_below(2) ? test_below(70000) : test_random_length(70000));
        test_array image = test_create_array(
            type, pixel_count, samples, test_below(3) ? LAYOUT_CONTIGUOUS : test_random_layout());
        tabulated_bins bins = test_below(3)
                                  ? tabulate_bins(fj_bins_index(level_count >> test_below(7)))
                                  : generate_bins(type, test_random_length(300));
        check_1d(image, bins, generate_flags() | FJ_PER_COLUMN, trial);
    }
}

static void check_image(fj_type type, size_t sample_count, size_t channel_count, bool has_mask,
                        size_t trial)
{
    size_t pixel_count = 270000 + test_below(5000);
    size_t level_count = type == FJ_U8 ? 256 : 65536 >> trial % 5;
    test_array image = test_create_array(type, pixel_count, sample_count, LAYOUT_CONTIGUOUS);
    fj_array channels = image.view;
    channels.columns = channel_count;
    uint8_t *mask = test_alloc(pixel_count, 1);
    uint64_t *counts = test_alloc(channel_count * level_count, sizeof *counts);
    uint64_t *expected = test_alloc(channel_count * level_count, sizeof *expected);
    for (size_t pixel = 0; pixel < pixel_count; pixel++) {
        uint64_t bits = pixel / 9000 == 5 ? 7 : test_random(); /* one constant run */
        if (pixel / 9000 % 7 == 3)
            bits = (bits & 0x0007000700070007) + pixel / 40 % 240 * 0x0001000100010001; /* smooth */
        mask[pixel] = (uint8_t)(pixel / 2500 % 3 == 2 ? test_below(2) << 7 : pixel / 2500 % 3);
        for (size_t channel = 0; channel < channel_count; channel++, bits >>= 16) {
            size_t level = bits & (level_count - 1);
            test_set_bits(&channels, pixel * channel_count + channel, level);
            expected[channel * level_count + level] += !has_mask || mask[pixel];
        }
    }
    fj_bins bins = fj_bins_index(level_count);
    const fj_opts *opts = FJ_OPTS(.flags = FJ_PER_COLUMN, .max_workers = trial % 3 != 0);
    EXPECT_OK(has_mask ? fj_histogram_masked(channels, FJ_ARRAY(mask, pixel_count), bins, counts,
                                             nullptr, opts)
                       : fj_histogram(channels, bins, counts, nullptr, opts));
    expect_equal_counts(counts, expected, channel_count * level_count, trial);
    free(mask), free(counts), free(expected);
    test_free_array(&image);
}

/* Long enough for sorted pairs, with all channels of a pixel or only the first. */
TEST_TIERS(images_match_oracle)
{
    static const size_t formats[][2] = {{1, 1}, {2, 2}, {3, 1}, {3, 3}, {4, 3}, {4, 4}};
    for (size_t trial = 0; trial < 4 * COUNT_OF(formats); trial++)
        check_image(trial % 2 ? FJ_U8 : FJ_U16, formats[trial / 4][0], formats[trial / 4][1],
                    trial / 2 % 2, trial);
}

static void check_2d(size_t length, size_t x_count, size_t y_count, size_t trial)
{
    test_array x = test_create_random_array(test_random_type(), length);
    test_array y = test_create_random_array(test_random_type(), length);
    tabulated_bins x_bins = generate_bins(x.view.type, x_count);
    tabulated_bins y_bins = generate_bins(y.view.type, y_count);
    fill_around_edges(&x.view, &x_bins);
    fill_around_edges(&y.view, &y_bins);
    unsigned flags = generate_flags();
    size_t bin_count = x_bins.bins.count * y_bins.bins.count;
    uint64_t *counts = test_alloc(bin_count + 1, sizeof *counts); /* the last is `outside` */
    uint64_t *expected = randomize_output(counts, (bin_count + 1) * sizeof *counts, flags);
    for (size_t i = 0; i < length; i++) {
        fj_outside outside = {};
        ptrdiff_t x_bin = find_bin(&x_bins, test_get_value(&x.view, i), flags, &outside);
        ptrdiff_t y_bin = find_bin(&y_bins, test_get_value(&y.view, i), flags, &outside);
        if (x_bin >= 0 && y_bin >= 0)
            expected[x_bin * y_bins.bins.count + y_bin]++;
        expected[bin_count] += outside.below || outside.above || outside.nan;
    }
    fj_opts opts = test_random_opts(flags);
    EXPECT_OK(fj_histogram_2d(x.view, y.view, x_bins.bins, y_bins.bins, counts, counts + bin_count,
                              &opts));
    expect_equal_counts(counts, expected, bin_count + 1, trial);
    free(counts), free(expected), free(x_bins.edges), free(y_bins.edges);
    test_free_array(&x), test_free_array(&y);
}

TEST_TIERS(two_dimensional_counts_match_oracle)
{
    for (size_t trial = 0; trial < test_trials(200); trial++)
        check_2d(test_random_length(40000) - 1, test_random_length(300), test_random_length(300),
                 trial);
    check_2d(100000, 2100, 1100, 200);
}

/* A pitch of 0 makes the input long enough for several rounds of partitioning. */
TEST(heavy_partition_is_counted_once)
{
    enum { COLUMNS = 50000, ROWS = 500, BIN_COUNT = 3000000 };
    uint32_t *row = test_alloc(COLUMNS, sizeof *row);
    uint64_t *counts = test_alloc(BIN_COUNT, sizeof *counts);
    uint64_t *expected = test_alloc(BIN_COUNT, sizeof *expected);
    for (size_t i = 0; i < COLUMNS; i++) {
        row[i] = (uint32_t)(i % 8 ? BIN_COUNT - test_random_length(100) : test_below(BIN_COUNT));
        expected[row[i]] += ROWS;
    }
    memset(counts, 0xff, BIN_COUNT * sizeof *counts);
    fj_pool *pool = test_pool(3);
    EXPECT_OK(fj_histogram(FJ_ARRAY_2D(row, ROWS, COLUMNS, 0), fj_bins_index(BIN_COUNT), counts,
                           nullptr, FJ_OPTS(.pool = pool)));
    expect_equal_counts(counts, expected, BIN_COUNT, 0);
    fj_pool_destroy(pool);
    free(row), free(counts), free(expected);
}

/* Each of many threads counts enough values for a table of pairs. The cases are 32-bit indices, and
 * bytes in one and in three channels. */
TEST_TIERS(pair_tables_of_many_threads_are_merged)
{
    enum { LENGTH = 3 << 22, MAX_TOTAL_COUNT = 3 * 256 };
    static const struct {
        fj_type type;
        size_t bin_count, channel_count;
    } cases[] = {{FJ_U32, 64, 1}, {FJ_U32, 256, 1}, {FJ_U8, 256, 1}, {FJ_U8, 256, 3}};
    fj_pool *pool = test_pool(8);
    for (size_t k = 0; k < COUNT_OF(cases); k++) {
        size_t bin_count = cases[k].bin_count, channel_count = cases[k].channel_count;
        unsigned flags = FJ_PER_COLUMN | (k % 2 ? FJ_ACCUMULATE : 0);
        test_array values = test_create_array(cases[k].type, LENGTH / channel_count, channel_count,
                                              LAYOUT_CONTIGUOUS);
        uint64_t counts[MAX_TOTAL_COUNT];
        uint64_t *expected = randomize_output(counts, sizeof counts, flags);
        for (size_t i = 0; i < LENGTH; i++) {
            size_t bin = test_below(bin_count);
            test_set_bits(&values.view, i, bin);
            expected[i % channel_count * bin_count + bin]++;
        }
        EXPECT_OK(fj_histogram(values.view, fj_bins_index(bin_count), counts, nullptr,
                               FJ_OPTS(.pool = pool, .flags = flags, .grain = 1 << 16)));
        expect_equal_counts(counts, expected, channel_count * bin_count, k);
        free(expected);
        test_free_array(&values);
    }
    fj_pool_destroy(pool);
}

TEST_LONG(counts_exceed_32_bits)
{
    enum { SIDE = 65537 };
    void *zeros = test_alloc(SIDE, sizeof(uint16_t));
    uint64_t counts[1000];
    fj_outside outside;
    for (unsigned workers = 0; workers < 2; workers++) {
        const fj_opts *opts = FJ_OPTS(.max_workers = workers);
        fj_array bytes = FJ_ARRAY_2D((uint8_t *)zeros, SIDE, SIDE, 0);
        EXPECT_OK(fj_histogram(bytes, fj_bins_index(256), counts, nullptr, opts));
        ck_assert_uint_eq(counts[0], 4295098369);
    }
    fj_array integers = FJ_ARRAY_2D((uint16_t *)zeros, SIDE, SIDE, 0);
    EXPECT_OK(fj_histogram(integers, fj_bins_uniform(1000, 1, 2), counts, &outside,
                           FJ_OPTS(.max_workers = 1)));
    ck_assert_uint_eq(outside.below, 4295098369);
    ck_assert_uint_eq(counts[0], 0);
    free(zeros);
}

TEST_LONG(table_of_2_to_the_30_bins_is_counted)
{
    size_t bins = (size_t)1 << 30, length = 3000000, step = 357;
    uint64_t *counts = test_alloc(bins, sizeof *counts), total = 0;
    double *values = test_alloc(length, sizeof *values);
    for (size_t i = 0; i < length; i++)
        values[i] = (double)(i * 7919 % length * step);
    EXPECT_OK(fj_histogram(FJ_ARRAY(values, length), fj_bins_uniform(bins, 0, (double)bins), counts,
                           nullptr, nullptr));
    for (size_t i = 0; i < length; i++)
        EXPECT(counts[i * step] == 1, "bin %zu is not 1", i * step);
    for (size_t i = 0; i < bins; i++)
        total += counts[i];
    ck_assert_uint_eq(total, length);
    free(counts), free(values);
}
