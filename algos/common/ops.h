/* Traits of the operations in ops.def, and the check of an `op` argument. */
#ifndef FJ_COMMON_OPS_H
#define FJ_COMMON_OPS_H

#include <fj/reduce.h>

#include "algos/common/ops.def"
#include "algos/common/scalar.h"
#include "core/engine.h"

typedef enum { FJ_IN_REDUCE = 1, FJ_IN_SCAN = 2, FJ_IN_GROUP_BY = 4 } fj_op_family;

typedef enum : uint8_t {
    FJ_IDENTITY_NONE,
    FJ_IDENTITY_ZERO,
    FJ_IDENTITY_ONE,
    FJ_IDENTITY_ALL_BITS,
    FJ_IDENTITY_TYPE_MIN, /* -infinity for floating point */
    FJ_IDENTITY_TYPE_MAX,
} fj_identity;

typedef enum : uint8_t {
    FJ_RESULT_INPUT, /* floating point if the input is */
    FJ_RESULT_FLOAT,
    FJ_RESULT_INTEGER,
    FJ_RESULT_BITWISE, /* an integer, and the input must be one too */
} fj_result_kind;

typedef struct fj_op_traits {
    fj_identity identity;
    fj_result_kind result_kind;
    uint8_t families; /* a set of fj_op_family */
} fj_op_traits;

#define FJ_OP_BIT_(id, ...) | 1U << FJ_##id
#define FJ_OP_TRAITS_(id, name, identity, result_kind, families)                                   \
    [FJ_##id] = {FJ_IDENTITY_##identity, FJ_RESULT_##result_kind, families},

/* The length of an array that is indexed by fj_op. */
enum { FJ_OP_LIMIT = 1 + __builtin_popcount(0U FJ_ALL_OPS(FJ_OP_BIT_)) };

/* An invalid `op` belongs to no family. */
static inline fj_op_traits fj_get_op_traits(fj_op op)
{
    static const fj_op_traits traits[FJ_OP_LIMIT] = {FJ_ALL_OPS(FJ_OP_TRAITS_)};
    return traits[(unsigned)op < FJ_OP_LIMIT ? op : 0];
}

/* Such as "FJ_SUM", or nullptr if `op` is invalid. */
const char *fj_get_op_name(fj_op op);

static inline bool fj_op_has_float_result(fj_op op, fj_type input_type)
{
    fj_result_kind kind = fj_get_op_traits(op).result_kind;
    return kind == FJ_RESULT_FLOAT || (kind == FJ_RESULT_INPUT && fj_type_is_float(input_type));
}

/* Whether reducing no elements returns the identity. A type's limit is not a valid result. */
static inline bool fj_op_accepts_empty_input(fj_op op)
{
    fj_identity identity = fj_get_op_traits(op).identity;
    return identity == FJ_IDENTITY_ZERO || identity == FJ_IDENTITY_ONE ||
           identity == FJ_IDENTITY_ALL_BITS;
}

/* The identity of `op`, which must have one, among the values of `type`. */
fj_scalar fj_get_identity(fj_op op, fj_type type);

[[gnu::cold]] int fj_reject_op(fj_call *call, fj_op op, fj_op_family family, const char *input_name,
                               fj_type input_type);

/* FJ_EINVAL unless `family` supports `op` on elements of `input_type`. */
static inline int fj_check_op(fj_call *call, fj_op op, fj_op_family family, const char *input_name,
                              fj_type input_type)
{
    fj_op_traits traits = fj_get_op_traits(op);
    if (FJ_UNLIKELY(!(traits.families & family) ||
                    (traits.result_kind == FJ_RESULT_BITWISE && fj_type_is_float(input_type))))
        return fj_reject_op(call, op, family, input_name, input_type);
    return FJ_OK;
}

#endif
