/* Cache sizes, for choosing block lengths. topology.c implements this. */
#ifndef FJ_BASE_CACHE_SIZES_H
#define FJ_BASE_CACHE_SIZES_H

#include <stddef.h>

typedef struct fj_cache_sizes {
    size_t l1, l2, l3; /* data bytes that one core can access at each level */
} fj_cache_sizes;

/* Returns hwloc's values, or typical ones if input_bytes is too small to amortize loading the
 * topology. Results must not depend on them. */
fj_cache_sizes fj_get_cache_sizes(size_t input_bytes);

#endif
