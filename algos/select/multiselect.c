/* Multiple quickselect, with a median-of-five pivot and a fallback to sorting, as in introselect.
 */
#include "algos/select/multiselect.h"

enum { MIN_PARTITION_COUNT = 48, SAMPLE_COUNT = 5 };

static bool contains_any_rank(size_t begin, size_t end, const size_t *ranks, size_t rank_count)
{
    for (size_t i = 0; i < rank_count; i++)
        if (ranks[i] >= begin && ranks[i] < end)
            return true;
    return false;
}

void fj_multiselect(const fj_sorter *sorter, int64_t *keys, size_t begin, size_t end,
                    const size_t *ranks, size_t rank_count)
{
    size_t count = end - begin, left_count = 0;
    if (!contains_any_rank(begin, end, ranks, rank_count))
        return;
    if (count >= MIN_PARTITION_COUNT) {
        int64_t sample[SAMPLE_COUNT];
        fj_take_sorted_sample(sorter, keys + begin, count, sample, SAMPLE_COUNT);
        left_count = sorter->quicksort->partition(keys + begin, count, sorter->order,
                                                  sample[SAMPLE_COUNT / 2]);
    }
    /* Sorting after an unbalanced partition bounds both the time and the recursion depth. */
    if (FJ_MIN_OF(left_count, count - left_count) <= count / 16) {
        fj_sort_serial(sorter, keys + begin, count);
        return;
    }
    fj_multiselect(sorter, keys, begin, begin + left_count, ranks, rank_count);
    fj_multiselect(sorter, keys, begin + left_count, end, ranks, rank_count);
}
