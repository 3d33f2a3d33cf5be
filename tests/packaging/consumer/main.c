/* A program outside the project. It prints the library's version if its results are correct. */
#include <fj.h>

#include <stdio.h>
#include <string.h>

enum { VALUE_COUNT = 4000000, BIN_COUNT = 8 };

int main(void)
{
    static int32_t values[VALUE_COUNT];
    FJ_FOR(i, 0, VALUE_COUNT, (), values[i] = (int32_t)i);

    uint64_t counts[BIN_COUNT];
    int64_t sum;
    if (fj_histogram(FJ_ARRAY(values, VALUE_COUNT), fj_bins_modulo(BIN_COUNT), counts, nullptr,
                     nullptr) != FJ_OK ||
        fj_reduce(FJ_ARRAY(values, VALUE_COUNT), FJ_SUM, FJ_SCALAR(&sum), nullptr) != FJ_OK) {
        fprintf(stderr, "%s\n", fj_last_error());
        return 1;
    }
    char formatted_version[32];
    snprintf(formatted_version, sizeof formatted_version, "%d.%d.%d", FJ_VERSION_MAJOR,
             FJ_VERSION_MINOR, FJ_VERSION_PATCH);
    bool is_correct = sum == (int64_t)VALUE_COUNT * (VALUE_COUNT - 1) / 2 &&
                      strcmp(fj_version(), FJ_VERSION) == 0 &&
                      strcmp(formatted_version, FJ_VERSION) == 0;
    for (int bin = 0; bin < BIN_COUNT; bin++)
        is_correct &= counts[bin] == VALUE_COUNT / BIN_COUNT;
    puts(is_correct ? fj_version() : "wrong");
    return !is_correct;
}
