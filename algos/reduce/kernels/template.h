/* Prefetching and tile access for the reduction kernels. */
#ifndef FJ_REDUCE_TEMPLATE_H
#define FJ_REDUCE_TEMPLATE_H

#include "algos/reduce/kernels.h"
#include "algos/simd/prefetch.h"
#include "algos/simd/vec_ops.h"
#include "core/base/macros.h"

/* Precedes a loop over a few lanes. GCC vectorizes it only if it is not unrolled, and Clang only if
 * it is. */
#ifdef __clang__
#define VECTORIZE_LANES
#else
#define VECTORIZE_LANES _Pragma("GCC unroll 1")
#endif

/* Prefetches the counterpart of `byte_count` bytes at `address`, two pages later. The hardware
 * prefetcher stops at each page boundary. */
ALWAYS_INLINE void prefetch_stream(const void *address, size_t byte_count)
{
    enum { PREFETCH_DISTANCE = 8192 };
    fj_prefetch_range(address, PREFETCH_DISTANCE, byte_count, FJ_PREFETCH_L1);
}

/* Precedes scattered loads of these bytes, so that the hardware prefetcher sees a stream. */
ALWAYS_INLINE void load_in_address_order(const void *address, size_t byte_count)
{
    for (size_t offset = 0; offset < byte_count; offset += FJ_CACHE_LINE)
        (void)((const volatile char *)address)[offset];
    __asm__ volatile("" : : : "memory");
}

/* For a loop that reads four vectors in each iteration, in any order. A long input is read as four
 * streams, which is faster than one with software prefetch. */
typedef struct vector_schedule {
    size_t distance; /* between the vectors of an iteration */
    size_t step, end;
    size_t covered_count;
} vector_schedule;

enum { MIN_MULTISTREAM_BYTES = 32 << 10 };

ALWAYS_INLINE vector_schedule schedule_vectors(size_t count)
{
    size_t covered_count = count - count % (4 * LANES), quarter = covered_count / 4;
    return count * sizeof(elem) < MIN_MULTISTREAM_BYTES
               ? (vector_schedule){LANES, 4 * LANES, covered_count, covered_count}
               : (vector_schedule){quarter, LANES, quarter, covered_count};
}

ALWAYS_INLINE void prefetch_vectors(vector_schedule schedule, const void *first_vector)
{
    if (schedule.step == 4 * LANES)
        prefetch_stream(first_vector, 4 * VEC_BYTES);
}

/* Selects the last count % LANES lanes. With it, a vector that ends at element `count` supplies
 * those that whole vectors have left. */
ALWAYS_INLINE vec_bits get_tail_mask(size_t count)
{
    return (vec_bits)(vec_iota() >= (elem_signed)(LANES - count % LANES));
}

/* Returns the array of `field`. */
ALWAYS_INLINE void *clear_field(fj_partials partials, unsigned field, size_t count)
{
    return memset(fj_get_field(partials, field), 0, count * sizeof(fj_scalar64));
}

/* Tells the compiler that the count is nonzero. */
ALWAYS_INLINE size_t get_column_count(const fj_matrix_tile *tile)
{
    if (tile->column_count == 0)
        unreachable();
    return tile->column_count;
}

ALWAYS_INLINE const unaligned_elem *get_row(const fj_matrix_tile *tile, size_t row)
{
    return (const unaligned_elem *)(tile->data + (ptrdiff_t)row * tile->pitch);
}

/* Prefetches `count` rows after `row`, if they are too short to train the hardware
 * prefetcher. */
ALWAYS_INLINE void prefetch_rows(const fj_matrix_tile *tile, size_t row, size_t count)
{
    size_t row_bytes = tile->column_count * sizeof(elem);
    size_t distance = row_bytes < 512 ? 4 * count : count;
    if (tile->row_count < 16 || row_bytes > 1024)
        return;
    for (size_t i = 0; i < count; i++)
        fj_prefetch_range(tile->data, (ptrdiff_t)((row + distance + i) * (size_t)tile->pitch),
                          row_bytes, FJ_PREFETCH_L1);
}

ALWAYS_INLINE bool has_adjacent_rows(const fj_matrix_tile *tile)
{
    return tile->pitch == (ptrdiff_t)(tile->column_count * sizeof(elem));
}

/* Unroll-and-jam by four rows saves three of every four accumulator loads and stores. */
typedef struct four_rows {
    const unaligned_elem *a, *b, *c, *d;
} four_rows;

/* Call it with row = 0, 4, 8 and so on, below the row count, to get each row once. `padding`
 * replaces rows past the end, and must not change the result. Adjacent rows form four streams. */
ALWAYS_INLINE four_rows get_four_rows(const fj_matrix_tile *tile, size_t row, const void *padding)
{
    size_t count = tile->row_count, step = 1;
    if (has_adjacent_rows(tile)) {
        step = (count + 3) / 4;
        row /= 4;
    } else {
        prefetch_rows(tile, row, 4);
    }
    return (four_rows){get_row(tile, row), row + step < count ? get_row(tile, row + step) : padding,
                       row + 2 * step < count ? get_row(tile, row + 2 * step) : padding,
                       row + 3 * step < count ? get_row(tile, row + 3 * step) : padding};
}

extern const fj_scalar64 fj_zero_row[FJ_MAX_TILE_COLUMNS];

#endif
