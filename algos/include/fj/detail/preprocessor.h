/* Preprocessor lists, for the loop macros. The expansion is flat rather than recursive, which keeps
 * the compiler's macro backtraces short. */
#ifndef FJ_DETAIL_PREPROCESSOR_H
#define FJ_DETAIL_PREPROCESSOR_H

/* Makes __VA_OPT__ available before C23 and C++20. */
#pragma GCC system_header

#define FJ_CONCAT_(a, b) FJ_PASTE_(a, b)
#define FJ_PASTE_(a, b) a##b
#define FJ_UNPACK_(...) __VA_ARGS__
#define FJ_CALL_(macro, ...) macro(__VA_ARGS__)

/* `value` if `probe` expands to `, value`, else 0. */
#define FJ_PROBE_(...) FJ_SECOND_(__VA_ARGS__, 0, )
#define FJ_SECOND_(first, second, ...) second

#define FJ_IS_LIST_(tokens) FJ_PROBE_(FJ_LIST_PROBE_ tokens)
#define FJ_LIST_PROBE_(...) , 1,

/* The items of a parenthesized list. Other tokens have none, so that only an assertion fails. */
#define FJ_ITEMS_(list) FJ_CONCAT_(FJ_ITEMS_IF_, FJ_IS_LIST_(list))(list)
#define FJ_ITEMS_IF_0(list)
#define FJ_ITEMS_IF_1(list) FJ_UNPACK_ list

/* Applies `macro` to each of the first 64 items. Missing ones are padded as empty arguments. */
#define FJ_MAP_(macro, list) FJ_MAP_64_(macro, FJ_ITEMS_(list))
#define FJ_MAP_64_(m, ...) FJ_MAP_16_(m, __VA_ARGS__) FJ_MAP_48_(m, FJ_SKIP_16_(__VA_ARGS__))
#define FJ_MAP_48_(m, ...) FJ_MAP_16_(m, __VA_ARGS__) FJ_MAP_32_(m, FJ_SKIP_16_(__VA_ARGS__))
#define FJ_MAP_32_(m, ...) FJ_MAP_16_(m, __VA_ARGS__) FJ_MAP_16_(m, FJ_SKIP_16_(__VA_ARGS__))

#define FJ_MAP_16_(m, ...) FJ_MAP_PADDED_(m, __VA_ARGS__, , , , , , , , , , , , , , , , )
#define FJ_MAP_PADDED_(m, a, b, c, d, e, f, g, h, i, j, k, l, n, o, p, q, ...)                     \
    FJ_MAP_4_(m, a, b, c, d)                                                                       \
    FJ_MAP_4_(m, e, f, g, h) FJ_MAP_4_(m, i, j, k, l) FJ_MAP_4_(m, n, o, p, q)
#define FJ_MAP_4_(m, a, b, c, d) FJ_MAP_1_(m, a) FJ_MAP_1_(m, b) FJ_MAP_1_(m, c) FJ_MAP_1_(m, d)
#define FJ_MAP_1_(m, ...) __VA_OPT__(m(__VA_ARGS__))
#define FJ_SKIP_16_(...) FJ_SKIP_PADDED_(__VA_ARGS__, , , , , , , , , , , , , , , , )
#define FJ_SKIP_PADDED_(a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, ...) __VA_ARGS__

/* Whether the list has an item after the first 64, and whether it has any. */
#define FJ_EXCEEDS_64_(list) FJ_IS_FIRST_PRESENT_(FJ_SKIP_32_(FJ_SKIP_32_(FJ_ITEMS_(list))))
#define FJ_HAS_ITEMS_(list) FJ_IS_FIRST_PRESENT_(FJ_ITEMS_(list))
#define FJ_SKIP_32_(...) FJ_SKIP_16_(FJ_SKIP_16_(__VA_ARGS__))
#define FJ_IS_FIRST_PRESENT_(...) FJ_IS_PRESENT_(FJ_SECOND_(, __VA_ARGS__, ))
#define FJ_IS_PRESENT_(...) (0 __VA_OPT__(+1))

#endif
