/* Dispatch tables of the histogram kernels. */
#include "algos/histogram/kernels.h"

#include "algos/common/dispatch.h"

#define BIN_INDEX_TYPE(X, name) X(name, u32)
#define MASK_TYPE(X, name) X(name, u8)
#define U16_TYPE(X, name) X(name, u16)

FJ_KERNEL_TABLE(fj_element_kernels, FJ_KERNEL_TYPES);
FJ_KERNEL_TABLE(fj_binning_kernels, BIN_INDEX_TYPE);
FJ_KERNEL_TABLE(fj_remap_kernels, BIN_INDEX_TYPE);
FJ_KERNEL_TABLE(fj_mask_kernels, MASK_TYPE);
FJ_KERNEL_TABLE(fj_count_kernels, BIN_INDEX_TYPE);
FJ_KERNEL_TABLE(fj_u16_count_kernels, U16_TYPE);
FJ_KERNEL_TABLE(fj_partition_kernels, BIN_INDEX_TYPE);

const struct fj_element_kernels *fj_get_element_kernels(fj_type type)
{
    return FJ_KERNELS(fj_element_kernels, type);
}

const struct fj_binning_kernels *fj_get_binning_kernels(void)
{
    return FJ_KERNELS(fj_binning_kernels, FJ_U32);
}

const struct fj_remap_kernels *fj_get_remap_kernels(void)
{
    return FJ_KERNELS(fj_remap_kernels, FJ_U32);
}

const struct fj_mask_kernels *fj_get_mask_kernels(void)
{
    return FJ_KERNELS(fj_mask_kernels, FJ_U8);
}

const struct fj_count_kernels *fj_get_count_kernels(void)
{
    return FJ_KERNELS(fj_count_kernels, FJ_U32);
}

const struct fj_u16_count_kernels *fj_get_u16_count_kernels(void)
{
    return FJ_KERNELS(fj_u16_count_kernels, FJ_U16);
}

const struct fj_partition_kernels *fj_get_partition_kernels(void)
{
    return FJ_KERNELS(fj_partition_kernels, FJ_U32);
}
