/* Reads the CPU bandwidth limit of the process's cgroup, in cgroup v1 and v2. */
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/base/cancellation.h"
#include "core/base/cpu_set.h"
#include "core/base/macros.h"

typedef struct cgroup {
    const char *root_directory;
    bool is_v1;
    char path[PATH_MAX]; /* within the hierarchy; parse_mount() makes it a file system path */
    size_t mount_length; /* of the prefix of `path` that is the mount point */
} cgroup;

static FILE *open_file(const char *directory, const char *name)
{
    char path[PATH_MAX + 32];
    snprintf(path, sizeof path, "%s/%s", directory, name);
    return fopen(path, "re");
}

/* Calls `parse_line` on each line, without its newline, until it returns true. */
static bool find_line(cgroup *group, const char *name, bool (*parse_line)(cgroup *, char *))
{
    FILE *file = open_file(group->root_directory, name);
    if (!file)
        return false;
    char *line = nullptr;
    bool is_found = false;
    for (size_t capacity = 0; !is_found && getline(&line, &capacity, file) > 0;) {
        *strchrnul(line, '\n') = '\0';
        is_found = parse_line(group, line);
    }
    free(line);
    fclose(file);
    return is_found;
}

static bool has_cpu_controller(char *controllers)
{
    while (controllers)
        if (strcmp(strsep(&controllers, ","), "cpu") == 0)
            return true;
    return false;
}

/* Parses "ID:CONTROLLERS:PATH". A v1 hierarchy with the cpu controller takes precedence over v2. */
static bool parse_membership(cgroup *group, char *line)
{
    strsep(&line, ":");
    char *controllers = strsep(&line, ":");
    if (!line)
        return false;
    bool is_v2 = controllers[0] == '\0';
    group->is_v1 = has_cpu_controller(controllers);
    if (is_v2 || group->is_v1)
        snprintf(group->path, sizeof group->path, "%s", line);
    return group->is_v1;
}

/* Decodes mountinfo's octal escapes, such as \040 for a space, in place. */
static char *unescape_path(char *path)
{
    char *out = path;
    for (const char *in = path; *in; out++) {
        bool is_escape = in[0] == '\\' && strspn(in + 1, "01234567") >= 3;
        *out = is_escape ? (char)((in[1] & 7) << 6 | (in[2] & 7) << 3 | (in[3] & 7)) : *in;
        in += is_escape ? 4 : 1;
    }
    *out = '\0';
    return path;
}

/* Parses "ID PARENT DEVICE ROOT MOUNT_POINT ... - TYPE SOURCE OPTIONS". Returns true if the mount
 * contains the cgroup. */
static bool parse_mount(cgroup *group, char *line)
{
    char *tail = strstr(line, " - "), *fields[5];
    if (!tail)
        return false;
    tail += 3;
    const char *type = strsep(&tail, " ");
    strsep(&tail, " ");
    if (group->is_v1 ? strcmp(type, "cgroup") != 0 || !has_cpu_controller(tail)
                     : strcmp(type, "cgroup2") != 0)
        return false;
    for (size_t i = 0; i < 5; i++)
        if (!(fields[i] = strsep(&line, " ")))
            return false;
    const char *mount_root = unescape_path(fields[3]), *mount_point = unescape_path(fields[4]);
    size_t root_length = strcmp(mount_root, "/") == 0 ? 0 : strlen(mount_root);
    if (strncmp(group->path, mount_root, root_length) != 0 ||
        !strchr("/", group->path[root_length]))
        return false;
    char directory[sizeof group->path];
    int length = snprintf(directory, sizeof directory, "%s%s%s", group->root_directory, mount_point,
                          group->path + root_length);
    if (length >= (int)sizeof directory)
        return false;
    memcpy(group->path, directory, sizeof directory);
    group->mount_length = strlen(group->root_directory) + strlen(mount_point);
    return true;
}

/* Reads up to two integers. One that is absent, or is "max", reads as 0. */
static void read_integers(const char *directory, const char *name, long long *first,
                          long long *second)
{
    char text[64] = "", *rest;
    FILE *file = open_file(directory, name);
    if (file) {
        text[fread(text, 1, sizeof text - 1, file)] = '\0';
        fclose(file);
    }
    *first = strtoll(text, &rest, 10);
    if (second)
        *second = strtoll(rest, nullptr, 10);
}

/* The limit in the directory `group->path` alone, in CPUs rounded up, or UINT_MAX. */
static unsigned read_quota(const cgroup *group)
{
    long long quota, period;
    if (group->is_v1) {
        read_integers(group->path, "cpu.cfs_quota_us", &quota, nullptr);
        read_integers(group->path, "cpu.cfs_period_us", &period, nullptr);
    } else {
        read_integers(group->path, "cpu.max", &quota, &period);
    }
    if (quota <= 0 || period <= 0 || quota / period >= UINT_MAX)
        return UINT_MAX;
    return (unsigned)((quota - 1) / period + 1);
}

unsigned fj_read_cpu_quota(const char *root)
{
    FJ_SCOPED_NO_CANCELLATION;
    cgroup group = {.root_directory = root};
    find_line(&group, "proc/self/cgroup", parse_membership);
    if (group.path[0] == '\0' || !find_line(&group, "proc/self/mountinfo", parse_mount))
        return UINT_MAX;
    /* The limit of every ancestor up to the mount point applies too. */
    for (unsigned min_quota = UINT_MAX;;) {
        unsigned quota = read_quota(&group);
        min_quota = FJ_MIN_OF(min_quota, quota);
        char *last_slash = strrchr(group.path + group.mount_length, '/');
        if (!last_slash)
            return min_quota;
        *last_slash = '\0';
    }
}
