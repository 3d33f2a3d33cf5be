/* Serial stable merging and merge sort under the user's comparator. Whatever that returns, a merge
 * writes a permutation of its two runs, and accesses no other memory. */
#ifndef FJ_SORT_MERGE_H
#define FJ_SORT_MERGE_H

#include <stddef.h>

/* In bytes. Larger elements are sorted indirectly. */
enum { FJ_MAX_MERGE_ELEMENT_SIZE = 64 };

typedef struct fj_comparator {
    int (*compare)(const void *a, const void *b, void *ctx);
    void *ctx;
    size_t element_size;
} fj_comparator;

static inline bool fj_is_inversion(const fj_comparator *comparator, const void *earlier,
                                   const void *later)
{
    return comparator->compare(earlier, later, comparator->ctx) > 0;
}

/* Two sorted runs, of which `left` came first in the input. */
typedef struct fj_run_pair {
    const char *left, *left_end, *right, *right_end;
} fj_run_pair;

typedef struct fj_merge {
    fj_run_pair runs;
    char *output;
} fj_merge;

/* Runs two independent merges, in little more than the time of one. */
void fj_merge_interleaved(const fj_comparator *comparator, fj_merge first, fj_merge second);

/* The double buffer of a merge sort. A pass only reads `source`, which therefore always holds a
 * permutation of the input. */
typedef struct fj_merge_buffers {
    char *elements;        /* the caller's array */
    char *source, *target; /* `elements` and the scratch array, in either order */
    size_t bytes;
} fj_merge_buffers;

static inline void fj_swap_merge_buffers(fj_merge_buffers *buffers)
{
    char *merged = buffers->target;
    buffers->target = buffers->source;
    buffers->source = merged;
}

/* Copies `source` to `elements`, unless they are the same array. */
void fj_restore_elements(const fj_merge_buffers *buffers);

/* Declares buffers whose elements are restored when the scope ends, also if the comparator unwinds.
 */
#define FJ_SCOPED_MERGE_BUFFERS [[gnu::cleanup(fj_restore_elements)]] fj_merge_buffers

/* Sorts `count` elements. If `into_scratch`, the result is in `scratch`, and `elements` holds some
 * permutation, as it does if the comparator unwinds. */
void fj_merge_sort(const fj_comparator *comparator, char *elements, char *scratch, size_t count,
                   bool into_scratch);

#endif
