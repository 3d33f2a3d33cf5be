/* The only private header that fj-mpi includes. That library cannot call libfj's hidden functions,
 * so everything here is inline, or is in a source file that algos/mpi/meson.build compiles too. */
#ifndef FJ_COMMON_MPI_HELPERS_H
#define FJ_COMMON_MPI_HELPERS_H

#include "algos/common/exact_sum.h"
#include "algos/common/order_key.h"
#include "algos/common/scalar.h"
#include "algos/common/view_layout.h"
#include "core/base/fp_control.h"

#endif
