/* Histogram equalization of a circular field of view in a 16-bit RGB image: maps each channel's
 * levels through its cumulative histogram, so that they become uniformly distributed. */
#include <fj.h>

#include <stdio.h>
#include <stdlib.h>

enum { WIDTH = 1600, HEIGHT = 1200, CHANNEL_COUNT = 3, RADIUS = 560, LEVEL_COUNT = 65536 };
enum { PIXEL_COUNT = WIDTH * HEIGHT, TOP = HEIGHT / 2 - RADIUS, LEFT = WIDTH / 2 - RADIUS };

static uint16_t image[HEIGHT][WIDTH][CHANNEL_COUNT];
static uint8_t mask[HEIGHT][WIDTH];
static uint64_t cumulative_counts[CHANNEL_COUNT][LEVEL_COUNT];
static uint64_t selected_count;

static void check_status(int status)
{
    if (status != FJ_OK) {
        fprintf(stderr, "%s\n", fj_last_error());
        exit(EXIT_FAILURE);
    }
}

static void generate_image(void)
{
    for (int row = 0; row < HEIGHT; row++) {
        for (int column = 0; column < WIDTH; column++) {
            int x = column - WIDTH / 2, y = row - HEIGHT / 2;
            mask[row][column] = x * x + y * y < RADIUS * RADIUS;
            selected_count += mask[row][column];
            for (int channel = 0; channel < CHANNEL_COUNT; channel++)
                image[row][column][channel] = (uint16_t)(2000 + row * column / (256 << channel));
        }
    }
}

static int remap_rows(size_t begin, size_t end, void *ctx)
{
    (void)ctx;
    for (size_t row = begin; row < end; row++) {
        for (size_t column = 0; column < WIDTH; column++) {
            uint16_t *pixel = image[row][column];
            for (size_t channel = 0; mask[row][column] && channel < CHANNEL_COUNT; channel++)
                pixel[channel] = (uint16_t)(cumulative_counts[channel][pixel[channel]] *
                                            LEVEL_COUNT / selected_count);
        }
    }
    return 0;
}

int main(void)
{
    generate_image();

    /* Each pixel is a row, with one mask element, and each channel is a column. */
    fj_array pixels = FJ_ARRAY_2D((uint16_t *)image, PIXEL_COUNT, CHANNEL_COUNT, CHANNEL_COUNT);
    check_status(fj_histogram_masked(pixels, FJ_BYTES(mask, sizeof mask),
                                     fj_bins_index(LEVEL_COUNT), (uint64_t *)cumulative_counts,
                                     nullptr, FJ_OPTS(.flags = FJ_PER_COLUMN)));

    /* The exclusive scan turns the count of each level into the count of all lower levels. */
    fj_array levels =
        FJ_ARRAY_2D((uint64_t *)cumulative_counts, CHANNEL_COUNT, LEVEL_COUNT, LEVEL_COUNT);
    check_status(fj_scan(levels, FJ_SUM, levels, FJ_OPTS(.flags = FJ_EXCLUSIVE | FJ_PER_ROW)));
    check_status(fj_for_each(0, HEIGHT, remap_rows, nullptr, nullptr));

    /* The green channel of the circle's bounding square. */
    enum { SIDE = 2 * RADIUS, PITCH = WIDTH * CHANNEL_COUNT };
    fj_array green = FJ_STRIDED_2D(&image[TOP][LEFT][1], SIDE, SIDE, PITCH, CHANNEL_COUNT);
    uint64_t octile_counts[8];
    check_status(fj_histogram_masked(green, FJ_ARRAY_2D(&mask[TOP][LEFT], SIDE, SIDE, WIDTH),
                                     fj_bins_uniform(8, 0, LEVEL_COUNT), octile_counts, nullptr,
                                     nullptr));
    bool is_uniform = true;
    for (size_t i = 0; i < 8; i++) {
        double fraction = (double)octile_counts[i] / (double)selected_count;
        printf("from level %5zu: %.1f%%\n", i * LEVEL_COUNT / 8, 100 * fraction);
        is_uniform = is_uniform && fraction > 0.12 && fraction < 0.13;
    }
    return is_uniform ? EXIT_SUCCESS : EXIT_FAILURE;
}
