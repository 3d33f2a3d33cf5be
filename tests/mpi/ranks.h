/* Every rank runs every test with the same random numbers, so each can generate the global array,
 * take its local part, and compare the result with that of the single-process function. */
#ifndef FJ_TEST_RANKS_H
#define FJ_TEST_RANKS_H

#include <fj/mpi.h>

#include "generators.h"

#define WORLD MPI_COMM_WORLD

extern int rank, rank_count;

/* Initializes MPI, unless an earlier test has. */
void init_mpi(void);

[[noreturn, gnu::format(printf, 3, 4)]] void abort_all_ranks(const char *file, int line,
                                                             const char *format, ...);

/* A rank that only left its test would leave the others blocked. */
#undef EXPECT
#define EXPECT(condition, ...)                                                                     \
    ((condition) ? (void)0 : abort_all_ranks(__FILE__, __LINE__, __VA_ARGS__))

#define EXPECT_STATUS(call, status, substring)                                                     \
    EXPECT((call) == (status) && strstr(fj_last_error(), substring), "%s: '%s'", #call,            \
           fj_last_error())

/* This rank's range in a random partition of [0, count). Ranges are uneven and often empty. */
fj_range get_random_local_range(size_t count);

/* Elements `range` of a 1-D view. */
fj_array slice_view(fj_array view, fj_range range);

#endif
