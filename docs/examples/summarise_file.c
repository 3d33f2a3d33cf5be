/* Maps a file as raw values, of a type that is known only at run time, and prints their statistics
 * and a bar chart. This is `./run demo FILE [TYPE]`. */
#include <fj.h>

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum { BAR_COUNT = 16, MAX_BAR_LENGTH = 50 };

[[noreturn, gnu::format(printf, 1, 2)]] static void fail(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    fputs("demo: ", stderr);
    vfprintf(stderr, format, args);
    va_end(args);
    fputc('\n', stderr);
    exit(EXIT_FAILURE);
}

static void check_status(int status)
{
    if (status != FJ_OK)
        fail("%s", fj_last_error());
}

static fj_type parse_type(const char *name)
{
    for (fj_type type = FJ_I8; type <= FJ_BF16; type++)
        if (strcmp(name, fj_type_name(type)) == 0)
            return type;
    fail("unknown type '%s'; use i8, u8, i16, u16, i32, u32, i64, u64, f32 or f64", name);
}

static fj_array map_file(const char *path, fj_type type)
{
    /* Without O_NONBLOCK, opening a named pipe would wait for a writer. */
    int file = open(path, O_RDONLY | O_NONBLOCK);
    struct stat file_status;
    if (file < 0 || fstat(file, &file_status) != 0)
        fail("%s: %s", path, strerror(errno));
    if (!S_ISREG(file_status.st_mode))
        fail("%s is not a regular file", path);
    size_t size = (size_t)file_status.st_size, element_size = fj_type_size(type);
    if (size % element_size != 0)
        fail("%s has %zu bytes, which is not a multiple of %zu, the size of %s", path, size,
             element_size, fj_type_name(type));
    void *data = size > 0 ? mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file, 0) : nullptr;
    if (data == MAP_FAILED)
        fail("cannot map %s: %s", path, strerror(errno));
    close(file);
    return fj_array_of(data, size / element_size, type);
}

/* Integers keep all 64 bits, which a double would round. */
static void print_extreme(const char *label, fj_array values, fj_op op)
{
    if (values.type >= FJ_F32) {
        double value;
        check_status(fj_reduce(values, op, FJ_SCALAR(&value), FJ_OPTS(.flags = FJ_SKIP_NAN)));
        printf("%-7s%.*g\n", label, values.type == FJ_F32 ? 9 : 17, value);
    } else if (values.type == FJ_U64) {
        uint64_t value;
        check_status(fj_reduce(values, op, FJ_SCALAR(&value), nullptr));
        printf("%-7s%" PRIu64 "\n", label, value);
    } else {
        int64_t value;
        check_status(fj_reduce(values, op, FJ_SCALAR(&value), nullptr));
        printf("%-7s%" PRId64 "\n", label, value);
    }
}

static void print_chart(fj_array values)
{
    fj_bins bins;
    uint64_t counts[BAR_COUNT], max_count;
    fj_outside outside;
    check_status(fj_bins_fit(values, BAR_COUNT, &bins, nullptr));
    check_status(fj_histogram(values, bins, counts, &outside, nullptr));
    check_status(fj_reduce(FJ_ARRAY(counts, BAR_COUNT), FJ_MAX, FJ_SCALAR(&max_count), nullptr));

    printf("\n%13s %13s %12s\n", "from", "to", "count");
    for (size_t bin = 0; bin < BAR_COUNT; bin++) {
        printf("%13.6g %13.6g %12" PRIu64 " ", fj_bin_edge(bins, bin), fj_bin_edge(bins, bin + 1),
               counts[bin]);
        for (uint64_t length = 0; length * max_count < counts[bin] * MAX_BAR_LENGTH; length++)
            putchar('#');
        putchar('\n');
    }
    if (outside.below || outside.above || outside.nan)
        printf("Not in the chart: %" PRIu64 " infinite, %" PRIu64 " NaN\n",
               outside.below + outside.above, outside.nan);
}

int main(int argc, char **argv)
{
    if (argc != 2 && argc != 3)
        fail("usage: ./run demo FILE [TYPE]");
    fj_array values = map_file(argv[1], parse_type(argc == 3 ? argv[2] : "u8"));
    printf("%s as %s\ncount  %zu\n", argv[1], fj_type_name(values.type), values.columns);

    double mean;
    int status = fj_reduce(values, FJ_MEAN, FJ_SCALAR(&mean), FJ_OPTS(.flags = FJ_SKIP_NAN));
    if (status == FJ_EEMPTY) {
        puts(values.columns == 0 ? "The file is empty." : "No statistics: every value is NaN.");
        return EXIT_SUCCESS;
    }
    check_status(status);
    print_extreme("min", values, FJ_MIN);
    print_extreme("max", values, FJ_MAX);
    printf("mean   %.9g\n", mean);
    print_chart(values);
    return EXIT_SUCCESS;
}
