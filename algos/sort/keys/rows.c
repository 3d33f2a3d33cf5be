/* Segmented sort of a matrix's rows. Short rows go through a sorting network, one in each vector
 * lane. Medium rows are sorted by one thread each, and long rows in sequence by all threads. */
#include "algos/common/small_buffer.h"
#include "algos/sort/keys/view_sort.h"

enum { STRIP_LENGTH = 128 }; /* elements that a transposing copy moves at a time */

typedef struct row_sort {
    fj_call *call;
    fj_array matrix;
    size_t tile_row_count; /* rows that share cache lines, and so are copied together */
} row_sort;

/* Copies the rows of `matrix` from `first_row` on to `tile` (FJ_INPUT), or back (FJ_OUTPUT). */
static void copy_tile(const fj_array *matrix, size_t first_row, const fj_array *tile,
                      fj_access direction)
{
    for (size_t column = 0; column < matrix->columns; column += STRIP_LENGTH) {
        size_t count = FJ_MIN_OF(matrix->columns - column, STRIP_LENGTH);
        for (size_t i = 0; i < tile->rows; i++) {
            fj_array row = fj_view_get_row(*matrix, first_row + i);
            char *strip = (char *)fj_view_get_row(*tile, i).data + column * (size_t)tile->stride;
            if (direction == FJ_INPUT)
                fj_view_gather(&row, column, count, strip);
            else
                fj_view_scatter(&row, column, count, strip);
        }
    }
}

static int sort_rows_in_sequence(const fj_sorter *sorter, const fj_array *matrix, size_t begin,
                                 size_t end)
{
    int status = FJ_OK;
    double row_fraction = 1 / (double)(end - begin), fraction = 0;
    for (size_t i = begin; i < end && !status; i++) {
        fj_array row = fj_view_get_row(*matrix, i);
        status = fj_sort_view(
            sorter, &row,
            fj_slice_progress((fj_progress_range){}, fraction, fraction + row_fraction));
        fraction += row_fraction;
    }
    return status;
}

static int sort_medium_rows(size_t begin, size_t end, void *ctx)
{
    const row_sort *sort = ctx;
    fj_serial_call serial_call;
    fj_sorter sorter =
        fj_make_view_sorter(fj_begin_serial_call(&serial_call, sort->call), &sort->matrix);
    if (sort->tile_row_count == 1)
        return sort_rows_in_sequence(&sorter, &sort->matrix, begin, end);

    FJ_SMALL_BUFFER(buffer, FJ_SORT_STACK_BUFFER_BYTES);
    fj_array tile = sort->matrix;
    tile.stride = (ptrdiff_t)fj_get_type_size(tile.type);
    tile.pitch = tile.stride * (ptrdiff_t)tile.columns;
    tile.data = fj_small_buffer_allocate(&buffer, sort->tile_row_count, (size_t)tile.pitch);
    int status = tile.data ? FJ_OK : FJ_ENOMEM;
    for (; begin < end && !status; begin += sort->tile_row_count) {
        tile.rows = FJ_MIN_OF(end - begin, sort->tile_row_count);
        copy_tile(&sort->matrix, begin, &tile, FJ_INPUT);
        status = sort_rows_in_sequence(&sorter, &tile, 0, tile.rows);
        copy_tile(&sort->matrix, begin, &tile, FJ_OUTPUT);
    }
    return status;
}

static int sort_short_rows(size_t begin, size_t end, void *ctx)
{
    const row_sort *sort = ctx;
    fj_sorter sorter = fj_make_view_sorter(sort->call, &sort->matrix);
    fj_array transposed = fj_view_transpose(sort->matrix);
    fj_type key_type = fj_get_sort_key_type(&transposed);
    size_t pitch = STRIP_LENGTH * sorter.key_size;
    for (; begin < end; begin += STRIP_LENGTH) {
        alignas(FJ_CACHE_LINE) char tile[FJ_MAX_NETWORK_ROWS * STRIP_LENGTH * sizeof(int64_t)];
        size_t count = FJ_MIN_OF(end - begin, STRIP_LENGTH);
        for (size_t i = 0; i < transposed.rows; i++) {
            fj_array column = fj_view_get_row(transposed, i);
            fj_copy_block(&column, begin, count, key_type, tile + i * pitch);
        }
        sorter.quicksort->sort_columns(tile, transposed.rows, count, STRIP_LENGTH, sorter.order);
        for (size_t i = 0; i < transposed.rows; i++) {
            fj_array column = fj_view_get_row(transposed, i);
            fj_write_block(&column, begin, count, key_type, tile + i * pitch);
        }
    }
    return FJ_OK;
}

int fj_sort_rows(const fj_sorter *sorter, fj_array matrix)
{
    row_sort sort = {sorter->call, matrix, 1};
    fj_job job = {.end = matrix.rows,
                  .leaf = sort_medium_rows,
                  .ctx = &sort,
                  .cost_ns = 2,
                  .elements_per_index = matrix.columns};
    if (matrix.columns <= FJ_MAX_NETWORK_ROWS && 2 * matrix.rows >= matrix.columns) {
        job.leaf = sort_short_rows;
        job.block = 16; /* the most lanes of any tier */
        return fj_run(sorter->call, &job);
    }

    if (!fj_should_sort_rows_concurrently(sorter->call, matrix.rows, matrix.columns))
        return sort_rows_in_sequence(sorter, &matrix, 0, matrix.rows);

    size_t count = fj_view_get_count(&matrix);
    unsigned thread_count = fj_get_sort_thread_count(sorter->call, count);
    size_t max_serial_count = fj_get_max_serial_count(count, thread_count);
    size_t pitch = fj_get_magnitude(matrix.pitch);
    if (matrix.rows > 1 && pitch < fj_get_magnitude(matrix.stride) && pitch < FJ_CACHE_LINE) {
        size_t max_rows = FJ_MIN_OF(max_serial_count / matrix.columns, matrix.rows / thread_count);
        job.block = sort.tile_row_count = FJ_MAX_OF(FJ_MIN_OF(FJ_CACHE_LINE / pitch, max_rows), 1);
    }
    return fj_run(sorter->call, &job);
}
