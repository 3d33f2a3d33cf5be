/* Compile-time traits of the element type of a *_tmpl.c instance. Meson defines TIER_NAME, and one
 * macro such as ELEM_I32 that selects a row of types.def. */
#ifndef FJ_ELEMENT_H
#define FJ_ELEMENT_H

#include <math.h>
#include <stddef.h>
#include <stdint.h>

#include "algos/common/types.def"

#define PASTE3_(a, b, c) a##b##c
#define PASTE3(a, b, c) PASTE3_(a, b, c)

/* ELEM_IF_DEFINED_(macro, tokens) expands to `tokens` if `macro` is defined as 1 or as nothing. The
 * comma of the matching ELEM_PROBE_ macro then shifts `tokens` into the second argument. */
#define ELEM_PROBE_ ,
#define ELEM_PROBE_1 ,
#define ELEM_SECOND_(first, second, ...) second
#define ELEM_EXPAND_SECOND_(...) ELEM_SECOND_(__VA_ARGS__, , )
#define ELEM_PASTE_PROBE_(value, tokens) ELEM_EXPAND_SECOND_(ELEM_PROBE_##value tokens)
#define ELEM_IF_DEFINED_(macro, tokens) ELEM_PASTE_PROBE_(macro, tokens)

#define ELEM_SELECT_NAME_(unused, name, id, c_type, bits) ELEM_IF_DEFINED_(ELEM_##id, name)
#define ELEM_SELECT_TYPE_(unused, name, id, c_type, bits) ELEM_IF_DEFINED_(ELEM_##id, c_type)
#define ELEM_SELECT_BITS_(unused, name, id, c_type, bits) ELEM_IF_DEFINED_(ELEM_##id, bits)
#define ELEM_COUNT_ROW_(unused, name, id, c_type, bits) ELEM_IF_DEFINED_(ELEM_##id, +1)
#define ELEM_IS_IN(TYPES) (0 TYPES(ELEM_COUNT_ROW_, ))

#if ELEM_IS_IN(FJ_ALL_TYPES) != 1
#error "a template needs exactly one element type"
#endif

__extension__ typedef FJ_ALL_TYPES(ELEM_SELECT_TYPE_, ) elem;
#define ELEM_NAME FJ_ALL_TYPES(ELEM_SELECT_NAME_, )
#define ELEM_BITS FJ_ALL_TYPES(ELEM_SELECT_BITS_, )

#if ELEM_IS_IN(FJ_SIGNED_TYPES)
#define ELEM_IS_FLOAT 0
#define ELEM_IS_SIGNED 1
#define ELEM_LOWEST ((elem)(-ELEM_HIGHEST - 1))
#define ELEM_HIGHEST ((elem)(INT64_MAX >> (64 - ELEM_BITS)))
#elif ELEM_IS_IN(FJ_UNSIGNED_TYPES)
#define ELEM_IS_FLOAT 0
#define ELEM_IS_SIGNED 0
#define ELEM_LOWEST ((elem)0)
#define ELEM_HIGHEST ((elem)UINT64_MAX)
#else
#define ELEM_IS_FLOAT 1
#define ELEM_IS_SIGNED 1
#define ELEM_LOWEST ((elem) - INFINITY)
#define ELEM_HIGHEST ((elem)INFINITY)
#endif

/* For accessing the user's elements in place, at any alignment. */
typedef elem unaligned_elem __attribute__((aligned(1)));

/* The unsigned and signed integers of the same width. */
typedef PASTE3(uint, ELEM_BITS, _t) elem_bits;
typedef PASTE3(int, ELEM_BITS, _t) elem_signed;

/* The symbol that FJ_KERNEL_TABLE(name, ...) references for this type and tier. */
#define INSTANCE(name) PASTE3(PASTE3(name, _, ELEM_NAME), _, TIER_NAME)

#endif
