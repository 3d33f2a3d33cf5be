/* Prints predictions as a table, as CSV, and as a breakdown by job. */
#ifndef SCALING_REPORT_H
#define SCALING_REPORT_H

#include <stdio.h>

#include "bench/scaling/recorder.h"

enum { MAX_CURVE_LENGTH = 32 };

/* One case at one size. The first point is for one thread, and the others ascend. A point that was
 * skipped has a zeroed profile. */
typedef struct scaling_curve {
    const char *name;
    size_t element_count;
    unsigned point_count;
    unsigned thread_counts[MAX_CURVE_LENGTH];
    call_profile profiles[MAX_CURVE_LENGTH];
} scaling_curve;

double get_speedup(const scaling_curve *curve, unsigned point);
bool meets_target(const scaling_curve *curve, unsigned point);

void print_table_header(const scaling_curve *curve);

/* Returns whether every point meets its target. */
bool print_table_row(const scaling_curve *curve);

void print_breakdown(const scaling_curve *curve);
void write_csv_header(FILE *file);
void write_csv_rows(FILE *file, const scaling_curve *curve);

#endif
