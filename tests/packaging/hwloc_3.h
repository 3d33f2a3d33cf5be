/* Gives hwloc 2's header the version and the changed prototype of hwloc 3. */
#ifndef FJ_TEST_HWLOC_3_H
#define FJ_TEST_HWLOC_3_H

#include <hwloc.h>

#undef HWLOC_API_VERSION
#define HWLOC_API_VERSION 0x00030000

struct hwloc_infos_s;
#define hwloc_cpukinds_get_info hwloc_3_cpukinds_get_info
int hwloc_cpukinds_get_info(hwloc_topology_t topology, unsigned kind_index, hwloc_bitmap_t cpuset,
                            int *efficiency, struct hwloc_infos_s **infos, unsigned long flags);

#endif
