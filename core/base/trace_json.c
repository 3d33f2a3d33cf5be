/* Serializes trace events as JSON, in the Chrome Trace Event format. */
#include "core/base/trace_json.h"

#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

/* The length of the UTF-8 sequence at `text`, or 0 if it is invalid. */
static size_t get_utf8_length(const unsigned char *text)
{
    size_t length = text[0] < 0x80   ? 1
                    : text[0] < 0xc2 ? 0
                    : text[0] < 0xe0 ? 2
                    : text[0] < 0xf0 ? 3
                    : text[0] < 0xf5 ? 4
                                     : 0;
    for (size_t i = 1; i < length; i++)
        if ((text[i] & 0xc0) != 0x80)
            return 0;
    /* Overlong forms, surrogates, and code points above U+10FFFF. */
    unsigned prefix = length > 2 ? (unsigned)text[0] << 8 | text[1] : 0;
    bool is_invalid = (prefix >= 0xe080 && prefix < 0xe0a0) ||
                      (prefix >= 0xeda0 && prefix < 0xee00) ||
                      (prefix >= 0xf080 && prefix < 0xf090) || prefix >= 0xf490;
    return is_invalid ? 0 : length;
}

/* Writes the "args" member of a metadata event, and closes the event. */
static void write_name_argument(FILE *file, const char *name)
{
    fputs(",\"args\":{\"name\":\"", file);
    for (const unsigned char *cursor = (const unsigned char *)name; *cursor;) {
        size_t length = get_utf8_length(cursor);
        if (length == 0 || *cursor < 0x20 || *cursor == '"' || *cursor == '\\' || *cursor == 0x7f)
            fprintf(file, "\\u%04x", *cursor);
        else
            fwrite(cursor, 1, length, file);
        cursor += FJ_MAX_OF(length, 1);
    }
    fputs("\"}}", file);
}

/* Uses integers, because %f would follow the program's locale. */
static void write_microseconds(FILE *file, const char *key, uint64_t ns)
{
    fprintf(file, ",\"%s\":%" PRIu64 ".%03u", key, ns / FJ_US, (unsigned)(ns % FJ_US));
}

void fj_write_trace_header(FILE *file)
{
    fprintf(file, "{\"traceEvents\":[\n{\"ph\":\"M\",\"name\":\"process_name\",\"pid\":%d",
            getpid());
    write_name_argument(file, program_invocation_short_name);
}

void fj_write_thread_name(FILE *file, pid_t tid, const char *name)
{
    fprintf(file, ",\n{\"ph\":\"M\",\"name\":\"thread_name\",\"pid\":%d,\"tid\":%d", getpid(), tid);
    write_name_argument(file, name);
}

void fj_write_trace_event(FILE *file, pid_t tid, const fj_trace_event *event, uint64_t origin_ns)
{
    static const char *const categories[] = {
        [FJ_EVENT_LEAF] = "leaf",   [FJ_EVENT_TASK] = "task", [FJ_EVENT_STEAL] = "steal",
        [FJ_EVENT_SLEEP] = "sleep", [FJ_EVENT_JOIN] = "join", [FJ_EVENT_BLOCK] = "block",
    };
    const char *category = categories[event->kind];
    uint64_t start_ns = FJ_MAX_OF(event->start_ns, origin_ns);
    fprintf(file, ",\n{\"cat\":\"%s\",\"name\":\"%s\",\"pid\":%d,\"tid\":%d", category,
            event->name ? event->name : category, getpid(), tid);
    write_microseconds(file, "ts", start_ns - origin_ns);
    if (event->kind == FJ_EVENT_STEAL) {
        fprintf(file, ",\"ph\":\"i\",\"s\":\"t\",\"args\":{\"of\":\"%s\"}}",
                event->first ? "a task" : "part of a loop");
        return;
    }
    write_microseconds(file, "dur", FJ_MAX_OF(event->end_ns, start_ns) - start_ns);
    fputs(",\"ph\":\"X\",\"args\":{", file);
    if (event->kind == FJ_EVENT_LEAF)
        fprintf(file, "\"begin\":%" PRIu64 ",\"end\":%" PRIu64, event->first, event->second);
    else if (event->first)
        fprintf(file, "\"function\":\"0x%" PRIx64 "\"", event->first);
    fputs("}}", file);
}

void fj_write_trace_footer(FILE *file, uint64_t dropped_count)
{
    fprintf(file, "\n],\"otherData\":{\"dropped_events\":%" PRIu64 "}}\n", dropped_count);
}
