/*
 * Allocation, growable arrays, and variables that clean up when they leave scope.
 *
 * Running out of memory ends the program with 125. That is the one exit in lib/: no caller could
 * do better, and it fails closed.
 */
#pragma once

#include <stddef.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define MUST_CHECK __attribute__((warn_unused_result))
#define PRINTF_LIKE(index) __attribute__((format(printf, index, (index) + 1)))

_Noreturn void out_of_memory(void);

/* Zeroed. */
void *mem_alloc(size_t size) __attribute__((returns_nonnull));
void *mem_resize(void *block, size_t count, size_t size) __attribute__((returns_nonnull));
char *str_copy(const char *string) __attribute__((returns_nonnull));
char *str_copy_n(const char *string, size_t length) __attribute__((returns_nonnull));
char *str_format(const char *format, ...) PRINTF_LIKE(1) __attribute__((returns_nonnull));

/* Both keep errno. */
void cleanup_free(void *variable);
void cleanup_close(int *fd);
#define AUTO_FREE __attribute__((cleanup(cleanup_free)))
#define AUTO_CLOSE __attribute__((cleanup(cleanup_close), unused))

/* Moves a descriptor out of an AUTO_CLOSE variable. */
int fd_take(int *fd);

/* A growable array. All zeroes is an empty one, and free(vec.items) releases it. */
#define VEC(type)        \
    struct {             \
        type *items;     \
        size_t count;    \
        size_t capacity; \
    }

void *vec_reserve(void *items, size_t count, size_t *capacity, size_t size)
    __attribute__((returns_nonnull));

#define vec_push(vec, ...)                                                           \
    do {                                                                             \
        (vec)->items = vec_reserve((vec)->items, (vec)->count + 1, &(vec)->capacity, \
                                   sizeof(__typeof__(*(vec)->items)));               \
        (vec)->items[(vec)->count] = (__VA_ARGS__);                                  \
        (vec)->count++;                                                              \
    } while (0)

#define vec_each(item, vec)                              \
    for (__typeof__(*(vec)->items) *item = (vec)->items; \
         (item) != NULL && (item) < (vec)->items + (vec)->count; (item)++)
