/** @file
 * Statistics of pools and of the tuner. A NULL pool is the default one. */
#ifndef FJ_STATS_H
#define FJ_STATS_H

#include <fj/opts.h>

/** The run state of a pool. */
typedef enum {
    FJ_POOL_RUNNING,       /**< It takes work. */
    FJ_POOL_SHUTTING_DOWN, /**< It is finishing the work it has. */
    FJ_POOL_TERMINATED     /**< Its work is done and its threads have ended. */
} fj_pool_state;

/** A pool's statistics, each read at a slightly different moment. */
typedef struct fj_stats {
    unsigned parallelism;   /**< The most workers that compute at once. */
    unsigned size;          /**< Worker threads that exist. */
    unsigned active;        /**< Workers inside a task. */
    unsigned running;       /**< Active workers that are not asleep in the kernel. */
    uint64_t steals;        /**< Tasks and subranges of loops stolen so far. */
    uint64_t tasks;         /**< Forked tasks now queued. */
    uint64_t submissions;   /**< Submitted tasks now queued. */
    fj_pool_state state;    /**< See #fj_pool_state. */
    unsigned blocked;       /**< Workers asleep in a join or in fj_managed_block(). */
    unsigned pinned;        /**< Workers that are pinned to one CPU right now. */
    unsigned max_size;      /**< The most workers, spares included. */
    uint64_t wakeups;       /**< Sleeping workers woken, and threads started, so far. */
    uint64_t failed_starts; /**< Threads that could not be created so far. */
    uint64_t reserved[4];   /**< For later versions. */
} fj_stats;

/** Fills @p stats. It reads the kernel's state of each active worker, so keep it out of hot loops.
 */
FJ_API int fj_pool_stats(const fj_pool *pool, fj_stats *stats);

/** Writes the statistics as one line, and returns its full length as `snprintf` does. */
FJ_API int fj_pool_format(const fj_pool *pool, char *text, size_t size);

/** As fj_pool_format(), followed by a line for each worker: its CPU, state, queue depth and how
 * long it has been in its task. */
FJ_API int fj_pool_dump(const fj_pool *pool, char *text, size_t size);

/** The tuner's statistics for one site: a callback, or a built-in kernel for one type. */
typedef struct fj_site_stats {
    const char *name;      /**< The public function that ran it. */
    uintptr_t address;     /**< Of the callback or kernel. */
    double index_ns;       /**< The estimated cost of one index. */
    size_t leaf_length;    /**< Indices per leaf in a recent parallel call; 0 before the first. */
    double leaf_ns;        /**< The expected duration of such a leaf. */
    uint64_t calls;        /**< Calls so far. The shortest are counted in batches of up to 64. */
    uint64_t inline_calls; /**< Those that ran serially on their caller. */
} fj_site_stats;

/** Fills up to @p capacity entries, and returns how many sites the tuner knows. */
FJ_API size_t fj_tuner_sites(fj_site_stats *sites, size_t capacity);

/** Writes a line for each site, and returns the full length as `snprintf` does. */
FJ_API int fj_tuner_format(char *text, size_t size);

#endif
