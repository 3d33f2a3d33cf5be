/* Random delays at the library's race points. */
#ifndef FJ_STRESS_DELAYS_H
#define FJ_STRESS_DELAYS_H

/* On average, one call of fj_race_point() in `period` delays its thread. */
void set_delay_period(unsigned period);

#endif
