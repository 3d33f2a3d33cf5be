/* Names, identities and error messages of the operations in ops.def. */
#include "algos/common/ops.h"

#include <stdio.h>

/* An enumerator of fj_op without a row in ops.def fails to compile. */
#pragma GCC diagnostic error "-Wswitch"

const char *fj_get_op_name(fj_op op)
{
#define RETURN_NAME(id, ...)                                                                       \
    case FJ_##id:                                                                                  \
        return "FJ_" #id;
    switch (op) {
        FJ_ALL_OPS(RETURN_NAME)
    }
    return nullptr;
}

fj_scalar fj_get_identity(fj_op op, fj_type type)
{
    bool is_float = fj_type_is_float(type);
    switch (fj_get_op_traits(op).identity) {
    case FJ_IDENTITY_ZERO:
        return is_float ? fj_make_float(0) : fj_make_integer(0);
    case FJ_IDENTITY_ONE:
        return is_float ? fj_make_float(1) : fj_make_integer(1);
    case FJ_IDENTITY_ALL_BITS:
        return fj_make_integer((fj_i128)fj_get_integer_min(type) | fj_get_integer_max(type));
    case FJ_IDENTITY_TYPE_MIN:
        return is_float ? fj_make_float(-INFINITY) : fj_make_integer(fj_get_integer_min(type));
    case FJ_IDENTITY_TYPE_MAX:
        return is_float ? fj_make_float(INFINITY) : fj_make_integer(fj_get_integer_max(type));
    case FJ_IDENTITY_NONE:
        break;
    }
    return fj_make_float(NAN);
}

int fj_reject_op(fj_call *call, fj_op op, fj_op_family family, const char *input_name,
                 fj_type input_type)
{
    if (fj_get_op_traits(op).families & family)
        return fj_call_fail(call, FJ_EINVAL,
                            "op (%s) is bitwise and takes integers, but %s has type %s",
                            fj_get_op_name(op), input_name, fj_type_name(input_type));
#define LIST_NAME(id, ...) ", FJ_" #id
    char supported[sizeof(FJ_ALL_OPS(LIST_NAME))] = "";
    size_t length = 0;
    for (fj_op candidate = 1; candidate < (fj_op)FJ_OP_LIMIT; candidate++)
        if (fj_get_op_traits(candidate).families & family)
            length += (size_t)snprintf(supported + length, sizeof supported - length, "%s%s",
                                       length ? ", " : "", fj_get_op_name(candidate));
    return fj_call_fail(call, FJ_EINVAL, "op (%d) is not one of %s", (int)op, supported);
}
