/* The checks that checks_tmpl.c defines for each lane width and tier. Each makes one random trial
 * of a group of operations against a scalar oracle. */
#ifndef FJ_TEST_SIMD_CHECKS_H
#define FJ_TEST_SIMD_CHECKS_H

typedef enum {
    CHECK_MIN_MAX,
    CHECK_COMPARISONS,
    CHECK_MASKED_ACCESS,
    CHECK_COMPRESSION,
    CHECK_SHUFFLES,
    CHECK_INTEGER_ARITHMETIC,
    CHECK_DOUBLE_ARITHMETIC,
    CHECK_SORTING_NETWORKS,
    CHECK_COUNT
} check_id;

struct simd_checks {
    /* `guard_page` is inaccessible, and follows a writable page. */
    void (*run[CHECK_COUNT])(char *guard_page);
};

#endif
