/* Builds a compressed sparse row (CSR) matrix: count each row's nonzeros, scan the counts into
 * offsets, and fill each row from its offset. */
#include <fj.h>

#include <stdio.h>
#include <stdlib.h>

enum { ROWS = 5000, COLUMNS = 400 };

static float dense[ROWS][COLUMNS];

typedef struct csr_matrix {
    size_t offsets[ROWS + 1]; /* row r is [offsets[r], offsets[r + 1]) */
    uint32_t *columns;
} csr_matrix;

static int fill_rows(size_t begin, size_t end, void *ctx)
{
    csr_matrix *matrix = ctx;
    for (size_t r = begin; r < end; r++)
        for (size_t c = 0, offset = matrix->offsets[r]; c < COLUMNS; c++)
            if (dense[r][c] != 0)
                matrix->columns[offset++] = (uint32_t)c;
    return 0;
}

static int compress_rows(csr_matrix *matrix)
{
    static uint16_t lengths[ROWS];
    int status = fj_reduce(FJ_ARRAY_2D(&dense[0][0], ROWS, COLUMNS, COLUMNS), FJ_COUNT_NONZERO,
                           FJ_ARRAY(lengths, ROWS), FJ_OPTS(.flags = FJ_PER_ROW));
    /* The output is wider than the input, and one longer, so it ends in the total. */
    if (status == FJ_OK)
        status = fj_scan(FJ_ARRAY(lengths, ROWS), FJ_SUM, FJ_ARRAY(matrix->offsets, ROWS + 1),
                         FJ_OPTS(.flags = FJ_EXCLUSIVE));
    if (status != FJ_OK)
        return status;
    matrix->columns = calloc(matrix->offsets[ROWS], sizeof *matrix->columns);
    return matrix->columns ? fj_for_each(0, ROWS, fill_rows, matrix, nullptr) : FJ_ENOMEM;
}

int main(void)
{
    /* Row r has a nonzero in every (r + 1)th column. */
    for (size_t r = 0; r < ROWS; r++)
        for (size_t c = 0; c < COLUMNS; c += r + 1)
            dense[r][c] = 1;

    static csr_matrix matrix;
    int status = compress_rows(&matrix);
    if (status != FJ_OK) {
        fprintf(stderr, "%s\n", fj_strerror(status));
        return EXIT_FAILURE;
    }

    size_t offset = 0;
    bool is_correct = true;
    for (size_t r = 0; r < ROWS && is_correct; r++) {
        for (size_t c = 0; c < COLUMNS; c += r + 1)
            is_correct &= matrix.columns[offset++] == c;
        is_correct &= matrix.offsets[r + 1] == offset;
    }
    printf("%zu nonzeros in %d rows\n", matrix.offsets[ROWS], ROWS);
    free(matrix.columns);
    return is_correct ? EXIT_SUCCESS : EXIT_FAILURE;
}
