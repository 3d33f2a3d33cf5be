/* The applications in libfj. peers/application_workloads.h describes their jobs. */
#ifndef BENCH_APPLICATION_H
#define BENCH_APPLICATION_H

#include "harness/bench.h"
#include "peers/application_workloads.h"

bench_fn analyze_signal, analyze_reads, analyze_trades, simulate_heat, train_model;

#endif
