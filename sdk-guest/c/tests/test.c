#include "test.h"

#include <stdio.h>
#include <string.h>

static const char *current;
static int tests, failures;

void expect(bool holds, const char *claim, const char *file, int line) {
    if (holds) return;
    fprintf(stderr, "%s:%d: %s: expected %s\n", file, line, current, claim);
    failures++;
}

void expect_text(const char *actual, const char *expected, const char *file, int line) {
    bool holds = actual && expected ? strcmp(actual, expected) == 0 : actual == expected;
    expect(holds, skep_format("%s, got %s", skep_json_quote(expected), skep_json_quote(actual)), file, line);
}

void run_test(const char *name, void (*test)(void)) {
    current = name;
    test();
    skep_reset_();
    tests++;
}

int main(void) {
    printf("C SDK: %d tests, %d failed expectations\n", tests, failures);
    return tests == 0 || failures > 0;
}
