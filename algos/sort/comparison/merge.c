/* Branchless bidirectional merging, and a bottom-up merge sort. Two interleaved merges, each from
 * both ends, form four independent dependency chains, which hide the comparator's latency. */
#include "algos/sort/comparison/merge.h"

#include <stdint.h>
#include <string.h>

#include "core/base/macros.h"

/* Where `size` is a constant after inlining, each memcpy() of an element is one move. */
#define SPECIALIZED [[gnu::always_inline]] static inline

/* The run length, in elements, that amortizes two comparisons to detect disjoint runs. */
enum { MIN_DISJOINT_CHECK_LENGTH = 16 };

/* Two overlapping moves copy any `size` in [move_size, 2 * move_size] without a call. */
SPECIALIZED void copy_with_two_moves(char *target, const char *source, size_t size,
                                     size_t move_size)
{
    memcpy(target, source, move_size);
    memcpy(target + size - move_size, source + size - move_size, move_size);
}

SPECIALIZED void copy_element(char *target, const char *source, size_t size)
{
    if (__builtin_constant_p(size) || size < 8)
        memcpy(target, source, size);
    else if (size <= 16)
        copy_with_two_moves(target, source, size, 8);
    else if (size <= 32)
        copy_with_two_moves(target, source, size, 16);
    else
        copy_with_two_moves(target, source, size, FJ_MAX_MERGE_ELEMENT_SIZE / 2);
}

/* fj_is_inversion() as 0 or -1. */
SPECIALIZED ptrdiff_t get_inversion_mask(const fj_comparator *comparator, const char *earlier,
                                         const char *later)
{
    return -(ptrdiff_t)comparator->compare(earlier, later, comparator->ctx) >> 63;
}

/* Moves the minimum of `runs` to `output`. */
SPECIALIZED void pop_front(const fj_comparator *comparator, fj_run_pair *runs, char *output,
                           size_t size)
{
    ptrdiff_t takes_right = get_inversion_mask(comparator, runs->left, runs->right);
    ptrdiff_t right_step = (ptrdiff_t)size & takes_right;
    copy_element(output, runs->left + ((runs->right - runs->left) & takes_right), size);
    runs->left += (ptrdiff_t)size - right_step;
    runs->right += right_step;
}

/* Moves the maximum of `runs` to the element before `output_end`. */
SPECIALIZED void pop_back(const fj_comparator *comparator, fj_run_pair *runs, char *output_end,
                          size_t size)
{
    const char *left = runs->left_end - size, *right = runs->right_end - size;
    ptrdiff_t takes_left = get_inversion_mask(comparator, left, right);
    ptrdiff_t left_step = (ptrdiff_t)size & takes_left;
    copy_element(output_end - size, right + ((left - right) & takes_left), size);
    runs->left_end -= left_step;
    runs->right_end = right + left_step;
}

/* Each end of a merge can advance this far without a bounds check. */
static inline ptrdiff_t get_shorter_run_bytes(const fj_run_pair *runs)
{
    return FJ_MIN_OF(runs->left_end - runs->left, runs->right_end - runs->right);
}

static inline char *get_output_end(const fj_merge *merge)
{
    const fj_run_pair *runs = &merge->runs;
    return merge->output + (runs->left_end - runs->left) + (runs->right_end - runs->right);
}

static void concatenate_runs(char *output, const char *first, const char *first_end,
                             const char *second, const char *second_end)
{
    memcpy(output, first, (size_t)(first_end - first));
    memcpy(output + (first_end - first), second, (size_t)(second_end - second));
}

/* Completes a merge that has written `offset` bytes at each end, and has `rest` left. */
SPECIALIZED void finish_merge(const fj_comparator *comparator, const fj_merge *merge,
                              fj_run_pair rest, ptrdiff_t offset, size_t size)
{
    if (rest.left == rest.left_end && rest.right == rest.right_end)
        return;
    char *output_end = get_output_end(merge);
    ptrdiff_t safe_bytes;
    while ((safe_bytes = get_shorter_run_bytes(&rest)) > 0) {
        for (ptrdiff_t limit = offset + safe_bytes; offset < limit; offset += (ptrdiff_t)size) {
            pop_front(comparator, &rest, merge->output + offset, size);
            pop_back(comparator, &rest, output_end - offset, size);
        }
    }
    /* If the ends have crossed, an inconsistent comparator made both take the same element. */
    if (safe_bytes < 0) {
        rest = merge->runs;
        offset = 0;
    }
    concatenate_runs(merge->output + offset, rest.left, rest.left_end, rest.right, rest.right_end);
}

/* If the key ranges of the runs are disjoint, completes the merge and makes its runs empty. */
SPECIALIZED void concatenate_if_disjoint(const fj_comparator *comparator, fj_merge *merge,
                                         size_t size)
{
    fj_run_pair *runs = &merge->runs;
    if (get_shorter_run_bytes(runs) < (ptrdiff_t)(MIN_DISJOINT_CHECK_LENGTH * size))
        return;
    if (!fj_is_inversion(comparator, runs->left_end - size, runs->right))
        concatenate_runs(merge->output, runs->left, runs->left_end, runs->right, runs->right_end);
    else if (fj_is_inversion(comparator, runs->left, runs->right_end - size))
        concatenate_runs(merge->output, runs->right, runs->right_end, runs->left, runs->left_end);
    else
        return;
    runs->left = runs->left_end;
    runs->right = runs->right_end;
}

SPECIALIZED void merge_interleaved(const fj_comparator *comparator, fj_merge first, fj_merge second,
                                   size_t size)
{
    concatenate_if_disjoint(comparator, &first, size);
    concatenate_if_disjoint(comparator, &second, size);
    fj_run_pair first_rest = first.runs, second_rest = second.runs;
    char *first_end = get_output_end(&first), *second_end = get_output_end(&second);
    ptrdiff_t offset = 0, safe_bytes;
    while ((safe_bytes = FJ_MIN_OF(get_shorter_run_bytes(&first_rest),
                                   get_shorter_run_bytes(&second_rest))) > 0) {
        for (ptrdiff_t limit = offset + safe_bytes; offset < limit; offset += (ptrdiff_t)size) {
            pop_front(comparator, &first_rest, first.output + offset, size);
            pop_front(comparator, &second_rest, second.output + offset, size);
            pop_back(comparator, &first_rest, first_end - offset, size);
            pop_back(comparator, &second_rest, second_end - offset, size);
        }
    }
    finish_merge(comparator, &first, first_rest, offset, size);
    finish_merge(comparator, &second, second_rest, offset, size);
}

void fj_merge_interleaved(const fj_comparator *comparator, fj_merge first, fj_merge second)
{
    const fj_comparator local = *comparator; /* which the callback cannot alias */
    if (local.element_size == 4)
        merge_interleaved(&local, first, second, 4);
    else if (local.element_size == 8)
        merge_interleaved(&local, first, second, 8);
    else if (local.element_size == 16)
        merge_interleaved(&local, first, second, 16);
    else
        merge_interleaved(&local, first, second, local.element_size);
}

/* The merge of the two runs from byte `offset` on, truncated at the end of the buffers. */
static inline fj_merge get_merge(const fj_merge_buffers *buffers, size_t offset, size_t run_bytes)
{
    offset = FJ_MIN_OF(offset, buffers->bytes);
    const char *middle = buffers->source + FJ_MIN_OF(offset + run_bytes, buffers->bytes);
    const char *end = buffers->source + FJ_MIN_OF(offset + 2 * run_bytes, buffers->bytes);
    return (fj_merge){{buffers->source + offset, middle, middle, end}, buffers->target + offset};
}

/* Leaves the sorted elements in buffers->source. */
SPECIALIZED void run_passes_sized(const fj_comparator *comparator, fj_merge_buffers *buffers,
                                  size_t size)
{
    const char *input = buffers->source;
    char *pairs = buffers->target;
    size_t bytes = buffers->bytes, offset = 0;
    for (; offset + size < bytes; offset += 2 * size) {
        size_t swap = fj_is_inversion(comparator, input + offset, input + offset + size) * size;
        copy_element(pairs + offset, input + offset + swap, size);
        copy_element(pairs + offset + size, input + offset + size - swap, size);
    }
    if (offset < bytes)
        memcpy(pairs + offset, input + offset, size);
    fj_swap_merge_buffers(buffers);

    for (size_t run_bytes = 2 * size; run_bytes < bytes; run_bytes *= 2) {
        const fj_merge_buffers pass = *buffers;
        for (offset = 0; offset < bytes; offset += 4 * run_bytes)
            merge_interleaved(comparator, get_merge(&pass, offset, run_bytes),
                              get_merge(&pass, offset + 2 * run_bytes, run_bytes), size);
        fj_swap_merge_buffers(buffers);
    }
}

/* Not inlined, so that the caller's cleanup adds no landing pads to these loops. */
[[gnu::noinline]] static void run_passes(const fj_comparator *comparator, fj_merge_buffers *buffers)
{
    const fj_comparator local = *comparator;
    if (local.element_size == 4)
        run_passes_sized(&local, buffers, 4);
    else if (local.element_size == 8)
        run_passes_sized(&local, buffers, 8);
    else if (local.element_size == 16)
        run_passes_sized(&local, buffers, 16);
    else
        run_passes_sized(&local, buffers, local.element_size);
}

void fj_restore_elements(const fj_merge_buffers *buffers)
{
    if (buffers->source != buffers->elements)
        memcpy(buffers->elements, buffers->source, buffers->bytes);
}

void fj_merge_sort(const fj_comparator *comparator, char *elements, char *scratch, size_t count,
                   bool into_scratch)
{
    FJ_SCOPED_MERGE_BUFFERS buffers = {elements, elements, scratch,
                                       count * comparator->element_size};
    run_passes(comparator, &buffers);
    if ((buffers.source == scratch) != into_scratch)
        memcpy(buffers.target, buffers.source, buffers.bytes);
    buffers.source = elements; /* which now holds a permutation, so the cleanup copies nothing */
}
