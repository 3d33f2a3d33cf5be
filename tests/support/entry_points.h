/* A table of the public functions that run callbacks, so that one test covers them all. */
#ifndef FJ_TESTS_ENTRY_POINTS_H
#define FJ_TESTS_ENTRY_POINTS_H

#include "pool_fixture.h"

enum {
    RETURNS_STATUS = 1, /* the hook's failure becomes the call's result */
    IS_LOOP = 2,        /* it obeys opts->grain and opts->max_workers */
    IS_PARALLEL = 4,    /* with a grain of 1, hooks run on the caller and on a worker at once */
    IS_ORDERED = 8,     /* later leaves wait for earlier ones */
};

typedef struct entry_point {
    const char *name;
    /* Makes one call in opts->pool, whose callback of that name runs `hook` at least once. The hook
     * may unwind on the calling thread. */
    int (*call)(const fj_opts *opts, fj_action *hook);
    unsigned traits;
} entry_point;

extern const entry_point entry_points[];
extern const size_t entry_point_count;

/* Declares `entry`, and iterates over the entry points that have all of `required_traits`. */
#define FOR_EACH_ENTRY_POINT(entry, required_traits)                                               \
    for (const entry_point *entry = entry_points; entry != entry_points + entry_point_count;       \
         entry++)                                                                                  \
        if ((entry->traits & (required_traits)) == (required_traits))

#endif
