#include <string.h>

#include "test.h"

static const char *repaired(const char *text) {
    return skep_as_utf8_(skep_bytes_of(text)).data;
}

TEST(valid_text_is_not_copied) {
    const char *text = "aé北😀\xF4\x8F\xBF\xBF";
    EXPECT(repaired(text) == text);
}

TEST(bytes_that_are_not_utf8_are_replaced) {
    EXPECT_TEXT(repaired("caf\xE9!"), "caf" REPLACEMENT "!");
    EXPECT_TEXT(repaired(skep_format("%.5s", "北京")), "北" REPLACEMENT REPLACEMENT);
    EXPECT_TEXT(repaired("\xC0\x80"), REPLACEMENT REPLACEMENT);
    EXPECT_TEXT(repaired("\xED\xA0\x80"), REPLACEMENT REPLACEMENT REPLACEMENT);
    EXPECT_TEXT(repaired("\xF4\x90\x80\x80"), REPLACEMENT REPLACEMENT REPLACEMENT REPLACEMENT);
}

TEST(formatted_text_may_have_any_length) {
    const int widths[] = {1, 255, 256, 257, 1 << 20};
    for (size_t i = 0; i < COUNT(widths); i++) {
        const char *text = skep_format("%*d", widths[i], 7);
        EXPECT(strlen(text) == (size_t)widths[i] && text[widths[i] - 1] == '7');
    }
}

TEST(released_memory_is_used_again_and_zeroed) {
    const char *kept = skep_format("kept");
    skep_checkpoint mark = skep_mark();
    char *before = memset(skep_alloc(8, 1), 'x', 8);
    skep_alloc(1 << 20, 1);
    skep_release(mark);
    char *after = skep_alloc(8, 1);
    EXPECT(after == before && after[0] == 0);
    EXPECT_TEXT(kept, "kept");
}

TEST(an_outcome_outlives_the_parts_that_made_it) {
    char bytes[] = "a\0b", name[] = "x.bin";
    skep_part part = skep_bytes_part(bytes, 3);
    part.name = name;
    skep_outcome outcome = skep_reply_parts(SKEP_PARTS(part));
    bytes[2] = name[0] = '?';
    EXPECT(outcome.parts.count == 1 && memcmp(outcome.parts.items->content.data, "a\0b", 3) == 0);
    EXPECT_TEXT(outcome.parts.items->name, "x.bin");
}
