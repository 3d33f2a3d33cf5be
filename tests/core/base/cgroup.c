/* cgroup quotas, read from mock file systems. */
#include <ftw.h>
#include <stdio.h>
#include <sys/stat.h>

#include "mock_topology.h"

#define V2_MOUNT "30 23 0:26 / /cg rw,nosuid shared:4 - cgroup2 cgroup2 rw,nsdelegate\n"
#define V1_MOUNTS                                                                                  \
    "31 23 0:27 / /set rw - cgroup cgroup rw,cpuset\n"                                             \
    "32 23 0:28 / /cpu rw - cgroup cgroup rw,cpu,cpuacct\n"

typedef struct mock_cgroup {
    unsigned quota;
    const char *membership, *mounts;
    const char *files[5][2];
} mock_cgroup;

static const mock_cgroup mock_cgroups[] = {
    {4, "0::/\n", V2_MOUNT, {{"cg/cpu.max", "400000 100000\n"}}},
    {2, "0::/a\n", V2_MOUNT, {{"cg/a/cpu.max", "150000 100000\n"}}},
    {1, "0::/a\n", V2_MOUNT, {{"cg/a/cpu.max", "1000 100000\n"}}},
    {UINT_MAX, "0::/a\n", V2_MOUNT, {{"cg/a/cpu.max", "max 100000\n"}}},
    /* An ancestor's limit, past a level that has no file, but nothing above the mount point. */
    {3,
     "0::/a/b/c\n",
     V2_MOUNT,
     {{"cg/a/b/c/cpu.max", "800000 100000\n"},
      {"cg/a/cpu.max", "150000 50000\n"},
      {"cpu.max", "1 1\n"}}},
    /* Both versions, with the cpu controller on v1. */
    {5,
     "4:cpuset:/other\n3:cpu,cpuacct:/a/b\n0::/a\n",
     V2_MOUNT V1_MOUNTS,
     {{"cg/a/cpu.max", "1 1\n"},
      {"cpu/a/b/cpu.cfs_quota_us", "-1\n"},
      {"cpu/a/b/cpu.cfs_period_us", "100000\n"},
      {"cpu/a/cpu.cfs_quota_us", "500000\n"},
      {"cpu/a/cpu.cfs_period_us", "100000\n"}}},
    /* Both versions, with the cpu controller on v2. */
    {6, "0::/a\n4:cpuset:/other\n", V1_MOUNTS V2_MOUNT, {{"cg/a/cpu.max", "6 1\n"}}},
    /* A container mounts only its own subtree, here at a path with a space. */
    {2,
     "3:cpu:/docker/abc\n",
     "32 23 0:28 /docker/ab /wrong rw - cgroup cgroup rw,cpu\n"
     "33 23 0:28 /docker/abc /my\\040cpu rw - cgroup cgroup rw,cpu\n",
     {{"my cpu/cpu.cfs_quota_us", "200000\n"}, {"my cpu/cpu.cfs_period_us", "100000\n"}}},
    {UINT_MAX, "0::/a\n", V2_MOUNT, {{"cg/a/cpu.max", "100000 0\n"}}},
    {UINT_MAX, "0::/a\n", V2_MOUNT, {{"cg/a/cpu.max", "99999999999999999999999 1\n"}}},
    {UINT_MAX, "0::/a\n", "malformed\n1 - cgroup2\n", {{"cg/a/cpu.max", "1 1\n"}}},
    {UINT_MAX, "malformed\n", V2_MOUNT, {{"cg/cpu.max", "1 1\n"}}},
};

static void write_file(const char *root, const char *name, const char *text)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", root, name);
    for (char *slash = path + strlen(root); (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        mkdir(path, 0700);
        *slash = '/';
    }
    FILE *file = fopen(path, "w");
    EXPECT(file, "cannot write %s", path);
    fputs(text, file);
    fclose(file);
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *position)
{
    (void)status, (void)type, (void)position;
    return remove(path);
}

TEST_ROUNDS(quota_limits_default_parallelism_on_192_cpus, COUNT_OF(mock_cgroups))
{
    const mock_cgroup *mock = &mock_cgroups[round];
    char root[] = "/tmp/fj-cgroup-XXXXXX";
    ck_assert_ptr_nonnull(mkdtemp(root));
    write_file(root, "proc/self/cgroup", mock->membership);
    write_file(root, "proc/self/mountinfo", mock->mounts);
    for (size_t i = 0; i < COUNT_OF(mock->files) && mock->files[i][0]; i++)
        write_file(root, mock->files[i][0], mock->files[i][1]);
    unsigned quota = fj_read_cpu_quota(root);
    mock_topology("pack:2 core:48 pu:2", "0-191");
    mock_cgroup_root(root);
    fj_pool *pool, *oversized;
    EXPECT_OK(fj_pool_create(&pool, nullptr));
    EXPECT_OK(fj_pool_create(&oversized, &(fj_pool_config){.parallelism = 192}));
    nftw(root, remove_entry, 8, FTW_DEPTH | FTW_PHYS);

    ck_assert_uint_eq(quota, mock->quota);
    ck_assert_uint_eq(get_stats(pool).parallelism, FJ_MIN_OF(quota, 192));
    EXPECT_OK(fj_submit(oversized, nullptr, do_nothing, nullptr));
    EXPECT_OK(fj_pool_destroy(oversized));
    EXPECT_OK(fj_pool_destroy(pool));
    ck_assert_int_eq(get_pinned_cpus()[0] != '\0', quota == UINT_MAX);
}
