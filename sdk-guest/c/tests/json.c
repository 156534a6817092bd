#include <limits.h>
#include <string.h>

#include "test.h"

TEST(each_value_has_its_type) {
    EXPECT(skep_json_type(" null ") == SKEP_NULL);
    EXPECT(skep_json_type("false") == SKEP_BOOLEAN);
    EXPECT(skep_json_type("-0") == SKEP_INTEGER);
    EXPECT(skep_json_type("1.5e-3") == SKEP_NUMBER);
    EXPECT(skep_json_type("\"\"") == SKEP_STRING);
    EXPECT(skep_json_type("[ ]") == SKEP_ARRAY);
    EXPECT(skep_json_type("{ \"a\" : [1 , {}] }\n") == SKEP_OBJECT);
}

TEST(broken_json_is_invalid) {
    const char *broken[] = {NULL,      "",      "nul",        "1 2",     "01",          "1.",    "-",
                            "1e",      "+1",    "NaN",        "[1,]",    "[,1]",        "[1}",   "{,}",
                            "{\"a\"}", "{a:1}", "{\"a\":1,}", "\"\\x\"", "\"\\u12g4\"", "\"\n\""};
    for (size_t i = 0; i < COUNT(broken); i++) EXPECT(skep_json_type(broken[i]) == SKEP_INVALID);
}

TEST(json_that_is_cut_short_anywhere_is_invalid) {
    const char *whole = "{\"a\\n\": [true, -1.5e+3, \"\\ud83d\\ude00\", {\"b\": null}]}";
    EXPECT(skep_json_type(whole) == SKEP_OBJECT);
    for (size_t size = 0; size < strlen(whole); size++) {
        // An array of the exact size, so that the sanitizer sees a read past its end.
        char start[size + 1];
        memcpy(start, whole, size);
        start[size] = 0;
        EXPECT(skep_json_type(start) == SKEP_INVALID);
    }
}

TEST(deep_nesting_is_refused_and_overflows_nothing) {
    enum { DEPTH = 1000000 };
    char *deep = skep_alloc(2 * DEPTH + 1, 1);
    memset(deep, '[', DEPTH);
    memset(deep + DEPTH, ']', DEPTH);
    EXPECT(skep_json_type(deep) == SKEP_INVALID);
}

TEST(fields_are_found_by_their_decoded_names) {
    const char *json = "{\"in\": {\"a\": 1}, \"\\u0061\": \"}\", \"twice\": 1, \"twice\": 2}";
    EXPECT_TEXT(skep_json_get(json, "a"), "\"}\"");
    EXPECT_TEXT(skep_json_get(skep_json_get(json, "in"), "a"), "1");
    EXPECT_TEXT(skep_json_get(json, "twice"), "2");
    EXPECT_TEXT(skep_json_get(skep_json_get(json, "absent"), "a"), NULL);
    EXPECT_TEXT(skep_join(skep_json_keys(json), ","), "in,a,twice,twice");
}

TEST(items_are_json_in_their_turn) {
    EXPECT_TEXT(skep_join(skep_json_items("[1, \"a,b\" ,[2, 3]]"), "|"), "1|\"a,b\"|[2, 3]");
    EXPECT(skep_json_items("[]").count == 0);
    EXPECT(skep_json_items("{\"a\": 1}").count == 0);
}

TEST(escapes_are_decoded) {
    EXPECT_TEXT(skep_json_string("\"\\\"\\\\\\/\\b\\f\\n\\r\\t\""), "\"\\/\b\f\n\r\t");
    EXPECT_TEXT(skep_json_string("\"\\u0041\\u00e9\\u5317\\ud83d\\uDE00\""), "Aé北😀");
    EXPECT_TEXT(skep_json_string("\"\\ud83dx\\u0000y\""), REPLACEMENT "x" REPLACEMENT "y");
}

TEST(quoted_text_reads_back) {
    const char *text = "a \"b\" \\ \x01\n北";
    EXPECT_TEXT(skep_json_string(skep_json_quote(text)), text);
    EXPECT_TEXT(skep_json_quote(NULL), "null");
}

TEST(an_integer_is_any_whole_number_that_is_exact) {
    EXPECT(skep_json_integer("9223372036854775807") == LLONG_MAX);
    EXPECT(skep_json_integer("-2.0") == -2);
    EXPECT(skep_json_integer("1e3") == 1000);
    EXPECT(skep_json_type("9223372036854775808") == SKEP_NUMBER);
    EXPECT(skep_json_type("1e999") == SKEP_NUMBER);
}

TEST(a_value_of_another_type_gives_nothing) {
    EXPECT_TEXT(skep_json_string("1"), NULL);
    EXPECT(skep_json_integer("2.5") == 0 && skep_json_number("2.5") == 2.5);
    EXPECT(skep_json_number("\"1\"") == 0);
    EXPECT(!skep_json_boolean("1") && skep_json_boolean("true"));
}
