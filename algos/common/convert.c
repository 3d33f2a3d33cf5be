/* Dispatch of the conversion table. */
#include "algos/common/convert.h"

#include "algos/common/dispatch.h"

FJ_KERNEL_TABLE(fj_conversion_kernels, FJ_ALL_TYPES);

const struct fj_conversion_kernels *fj_get_conversion_kernels(fj_type type)
{
    return FJ_KERNELS(fj_conversion_kernels, type);
}
