// The least that a test needs. Each TEST runs by itself before main.
#ifndef SKEP_TEST_H
#define SKEP_TEST_H

#include "../src/internal.h"

void expect(bool holds, const char *claim, const char *file, int line);
void expect_text(const char *actual, const char *expected, const char *file, int line);
void run_test(const char *name, void (*test)(void));

#define EXPECT(claim) expect(claim, #claim, __FILE__, __LINE__)
// Either may be NULL.
#define EXPECT_TEXT(actual, expected) expect_text(actual, expected, __FILE__, __LINE__)

#define TEST(name) \
    static void name(void); \
    __attribute__((constructor)) static void run_##name(void) { \
        run_test(#name, name); \
    } \
    static void name(void)

#define COUNT(array) (sizeof(array) / sizeof *(array))

#endif
