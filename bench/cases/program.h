/* The whole programs in libfj. peers/program_workloads.h describes their jobs. */
#ifndef BENCH_PROGRAM_H
#define BENCH_PROGRAM_H

#include "harness/bench.h"
#include "peers/program_workloads.h"

bench_fn run_conjugate_gradient, run_kmeans, run_nbody, run_deposit, run_statistics;

#endif
