/* The quicksort's worst case. It includes the template, to call its static functions. */
#define ELEM_I64
#define TIER_NAME under_test
#include "algos/sort/kernels/quicksort_tmpl.c" /* NOLINT(bugprone-suspicious-include) */

#include "oracle.h"

/* McIlroy's adversary: it simulates the quicksort, and assigns the smallest unused values to each
 * sample. Until then a key is `unassigned` plus its index in `input`. */
static void fill_adversarial_keys(elem *input, size_t count)
{
    const elem unassigned = (elem)1 << 62;
    elem *keys = test_alloc(count, sizeof *keys), next_value = 0;
    for (size_t i = 0; i < count; i++)
        keys[i] = input[i] = unassigned + (elem)i;
    for (size_t begin = 0; count - begin > 1000;) {
        elem sample[SAMPLE_COUNT];
        for (int i = 0; i < SAMPLE_COUNT; i++) {
            elem *key = keys + begin + get_pivot_sample_index(i, count - begin);
            if (*key >= unassigned)
                *key = input[*key - unassigned] = next_value++;
        }
        take_pivot_sample(keys + begin, count - begin, sample);
        begin += partition_keys(keys + begin, count - begin, identity_order,
                                sample[SAMPLE_COUNT / 2 - 1]);
    }
    free(keys);
}

/* This input exceeds the depth limit, and so exercises the midpoint pivots. */
TEST(quicksort_orders_adversarial_input)
{
    test_array keys = test_create_array(FJ_I64, 1, 20000, LAYOUT_CONTIGUOUS);
    fill_adversarial_keys(keys.view.data, keys.count);
    test_array expected = test_clone_array(&keys);
    oracle_sort(&expected.view, false);
    sort_keys(keys.view.data, keys.count, identity_order, nullptr, 0);
    test_expect_same_bits(&keys.view, &expected.view);
    test_free_array(&expected);
    test_free_array(&keys);
}
