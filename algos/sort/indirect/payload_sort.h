/* The stable sort of fj_sort_pairs and fj_sort_records. */
#ifndef FJ_SORT_PAYLOAD_SORT_H
#define FJ_SORT_PAYLOAD_SORT_H

#include "algos/sort/indirect/permute.h"

/* `keys` is flattened. It is *payload->keys, or else a member of the records. After a failure, the
 * payload holds a permutation of its input. */
int fj_sort_payload_by_keys(fj_call *call, fj_array keys, const fj_sort_payload *payload);

#endif
