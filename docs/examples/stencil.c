/* Jacobi iteration for the 2-D heat equation: each step replaces every interior cell by the mean
 * of its four neighbors. */
#include <fj.h>

#include <stdio.h>
#include <stdlib.h>

enum { ROWS = 600, COLUMNS = 900, STEP_COUNT = 20 };

typedef struct grid {
    double (*current)[COLUMNS];
    double (*next)[COLUMNS];
} grid;

static int update_tile(fj_range rows, fj_range columns, void *ctx)
{
    const grid *heat = ctx;
    for (size_t r = rows.begin; r < rows.end; r++)
        for (size_t c = columns.begin; c < columns.end; c++)
            heat->next[r][c] = (heat->current[r - 1][c] + heat->current[r + 1][c] +
                                heat->current[r][c - 1] + heat->current[r][c + 1]) /
                               4;
    return 0;
}

static grid initialize_grid(double cells[2][ROWS][COLUMNS])
{
    for (size_t r = 0; r < ROWS; r++)
        cells[0][r][0] = cells[1][r][0] = 100;
    return (grid){cells[0], cells[1]};
}

int main(void)
{
    static double cells[2][ROWS][COLUMNS], expected_cells[2][ROWS][COLUMNS];
    grid heat = initialize_grid(cells), expected = initialize_grid(expected_cells);

    /* The boundary is constant. Three rows of 512 columns fit any L1 cache. */
    fj_axis rows = fj_axis_of(1, ROWS - 1, 0), columns = fj_axis_of(1, COLUMNS - 1, 512);
    for (int step = 0; step < STEP_COUNT; step++) {
        if (fj_for_each_2d(rows, columns, update_tile, &heat, nullptr) != FJ_OK) {
            fprintf(stderr, "%s\n", fj_last_error());
            return EXIT_FAILURE;
        }
        heat = (grid){heat.next, heat.current};

        update_tile((fj_range){1, ROWS - 1}, (fj_range){1, COLUMNS - 1}, &expected);
        expected = (grid){expected.next, expected.current};
    }

    for (size_t r = 0; r < ROWS; r++)
        for (size_t c = 0; c < COLUMNS; c++)
            if (heat.current[r][c] != expected.current[r][c])
                return EXIT_FAILURE;
    printf("after %d steps, three cells from the edge: %.3f degrees\n", STEP_COUNT,
           heat.current[ROWS / 2][3]);
    return EXIT_SUCCESS;
}
