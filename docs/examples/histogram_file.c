/* Accumulates a histogram over a file of floats that is read in chunks, so that the file may be far
 * larger than memory. It generates its own input file. */
#include <fj.h>

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { BIN_COUNT = 10, CHUNK_LENGTH = 1 << 18, BATCH_COUNT = 3000, BATCH_LENGTH = 1100 };

/* Each batch has 100 readings in each bin, 99 above the range and one NaN. */
static bool write_readings(FILE *file)
{
    float readings[BATCH_LENGTH];
    for (size_t i = 0; i < BATCH_LENGTH; i++)
        readings[i] = (float)i + 0.5F;
    readings[BATCH_LENGTH - 1] = NAN;
    for (size_t batch = 0; batch < BATCH_COUNT; batch++)
        if (fwrite(readings, sizeof readings, 1, file) != 1)
            return false;
    return fseek(file, 0, SEEK_SET) == 0;
}

static int count_file(FILE *file, fj_bins bins, uint64_t *counts, fj_outside *outside)
{
    static float chunk[CHUNK_LENGTH];
    int status = FJ_OK;
    for (size_t n; status == FJ_OK && (n = fread(chunk, sizeof *chunk, CHUNK_LENGTH, file)) != 0;)
        status = fj_histogram(FJ_ARRAY(chunk, n), bins, counts, outside,
                              FJ_OPTS(.flags = FJ_ACCUMULATE));
    return status;
}

int main(void)
{
    FILE *file = tmpfile();
    if (!file || !write_readings(file)) {
        perror("cannot write the readings");
        return EXIT_FAILURE;
    }
    fj_bins bins = fj_bins_uniform(BIN_COUNT, 0, 1000);
    uint64_t counts[BIN_COUNT] = {};
    fj_outside outside = {};
    int status = count_file(file, bins, counts, &outside);
    if (status != FJ_OK || ferror(file)) {
        fprintf(stderr, "%s\n", status != FJ_OK ? fj_last_error() : "cannot read the readings");
        return EXIT_FAILURE;
    }
    fclose(file);

    bool is_correct =
        outside.below == 0 && outside.above == 99 * BATCH_COUNT && outside.nan == BATCH_COUNT;
    for (size_t i = 0; i < BIN_COUNT; i++) {
        printf("%4g to %4g: %" PRIu64 "\n", fj_bin_edge(bins, i), fj_bin_edge(bins, i + 1),
               counts[i]);
        is_correct = is_correct && counts[i] == 100 * BATCH_COUNT;
    }
    printf("%" PRIu64 " above, %" PRIu64 " NaN\n", outside.above, outside.nan);
    return is_correct ? EXIT_SUCCESS : EXIT_FAILURE;
}
