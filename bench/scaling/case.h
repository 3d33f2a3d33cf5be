/* The calls whose scaling is predicted, and their input. Each family has a file in cases/. */
#ifndef SCALING_CASE_H
#define SCALING_CASE_H

#include <fj.h>

enum { OUTPUT_BYTES_PER_ELEMENT = 16, MIN_OUTPUT_BYTES = 256 << 20 };

/* Each array has `count` elements. Skewed values and keys follow Zipf's law. */
typedef struct scaling_input {
    size_t count;
    size_t parameter; /* the case's */
    const fj_opts *opts;
    const double *values; /* in [0, 1) */
    const uint32_t *keys; /* below the case's key_limit */
    const uint8_t *mask;  /* half set at random; if skewed, the first tenth and 1 in 64 after it */
    void *output;         /* at least both sizes above */
} scaling_input;

typedef struct scaling_case {
    const char *name; /* nullptr ends a family */
    int (*run)(const scaling_input *input);
    size_t parameter;
    uint32_t key_limit; /* 0: none */
    /* Runs untimed before each call, to fill `output` for a call that works in place. */
    void (*prepare)(const scaling_input *input);
    bool is_data_independent; /* so it needs no run on skewed data */
} scaling_case;

extern const scaling_case histogram_cases[], keys_cases[], loop_cases[], reduce_cases[],
    scan_cases[], select_cases[], sort_cases[];

/* The result is valid until the next call. */
scaling_input generate_input(const scaling_case *test_case, size_t count, bool is_skewed);

/* For scaling_case.prepare. */
void copy_values_to_output(const scaling_input *input);
void copy_keys_to_output(const scaling_input *input);

#define VALUES(input) FJ_ARRAY((input)->values, (input)->count)
#define KEYS(input) FJ_ARRAY((input)->keys, (input)->count)
#define OUTPUT(input, type, count) FJ_ARRAY((type *)(input)->output, count)

/* The values as a matrix with `parameter` columns. */
#define MATRIX(input, data)                                                                        \
    FJ_ARRAY_2D(data, (input)->count / (input)->parameter, (input)->parameter, (input)->parameter)

#define OPTS_WITH_FLAGS(input, call_flags)                                                         \
    (&(fj_opts){.pool = (input)->opts->pool, .flags = (call_flags)})

/* Segments of 15 elements, then one with the second half of the input. In `output`, the offsets
 * follow `count` doubles. The second function is for scaling_case.prepare. */
fj_array get_skewed_offsets(const scaling_input *input);
void write_skewed_offsets(const scaling_input *input);

/* A reducer that sums the values. Its context is the scaling_input. */
extern const fj_reducer sum_reducer;

#endif
