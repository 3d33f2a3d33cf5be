/* A string builder over a fixed buffer. Like snprintf(), it truncates the text and counts its full
 * length. */
#ifndef FJ_BASE_TEXT_H
#define FJ_BASE_TEXT_H

#include <stdarg.h>
#include <stdio.h>

typedef struct fj_text {
    char *buffer;
    size_t size;   /* of the buffer */
    size_t length; /* of the untruncated text */
} fj_text;

static inline fj_text fj_text_begin(char *buffer, size_t size)
{
    if (buffer && size != 0)
        buffer[0] = '\0';
    return (fj_text){buffer, buffer ? size : 0, 0};
}

[[gnu::format(printf, 2, 3)]] static inline void fj_text_add(fj_text *text, const char *format, ...)
{
    size_t available = text->length < text->size ? text->size - text->length : 0;
    va_list arguments;
    va_start(arguments, format);
    text->length += (size_t)vsnprintf(available ? text->buffer + text->length : nullptr, available,
                                      format, arguments);
    va_end(arguments);
}

#endif
