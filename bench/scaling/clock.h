/* The clocks of a simulated call. */
#ifndef SCALING_CLOCK_H
#define SCALING_CLOCK_H

#include <stdint.h>

/* This thread's CPU time, so other processes do not lengthen a measurement. */
uint64_t get_cpu_ns(void);

/* From now on, libfj's monotonic clock reads `now_ns` plus the CPU time since this call. */
void set_virtual_clock(uint64_t now_ns);

/* Gives libfj the system's clock again. */
void clear_virtual_clock(void);

#endif
