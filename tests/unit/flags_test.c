#include "cli/shared/flags.h"
#include "tests/support/cluster.h"

/* The values after parsing a command line, or the error. */
static const char *parse(const char *line) {
    const char *name = "none", *mode = "self";
    bool on = false;
    int64_t grace = 0;
    struct strings list = {0};
    const struct flag flags[] = {
        {"name,n", FLAG_TEXT, &name, "NAME", ""},          {"on", FLAG_BOOL, &on, NULL, ""},
        {"grace", FLAG_DURATION, &grace, "DURATION", ""},  {"prefix", FLAG_LIST, &list, "P", ""},
        {"mode", FLAG_CHOICE, &mode, "self|external", ""}, {0},
    };
    const char *arguments[8];
    char *rest = arena_strdup(test_arena(), line);
    size_t count = 0;
    while (rest && *rest)
        arguments[count++] = strsep(&rest, " ");
    struct error err;
    if (!flags_parse(flags, (struct strings){arguments, count}, NULL, test_arena(), &err))
        return text_of("%s", err.text);
    const char *text = text_of("%s %d %d %s", name, on, (int)grace, mode);
    for (size_t i = 0; i < list.count; i++)
        text = text_of("%s %s", text, list.items[i]);
    return text;
}

static void a_value_follows_a_space_or_an_equals_sign(void **state) {
    (void)state;
    static const struct {
        const char *line, *want;
    } cases[] = {
        {"", "none 0 0 self"},
        {"--name a", "a 0 0 self"},
        {"-n a", "a 0 0 self"},
        {"-na", "a 0 0 self"},
        {"-n=a", "a 0 0 self"},
        {"-n -", "- 0 0 self"},
        {"--name=a=b", "a=b 0 0 self"},
        {"--name= --on", " 1 0 self"},
        {"--name a --name b", "b 0 0 self"},
        {"--on --name a", "a 1 0 self"},
        {"--on=true", "none 1 0 self"},
        {"--on --on=false", "none 0 0 self"},
        {"--grace 1m30s", "none 0 90000 self"},
        {"--mode external", "none 0 0 external"},
        {"--prefix a --prefix=b", "none 0 0 self a b"},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++)
        expect_text(cases[i].line, parse(cases[i].line), cases[i].want);
}

static void a_mistake_is_named(void **state) {
    (void)state;
    static const struct {
        const char *line, *cause;
    } cases[] = {
        {"--prefx a", "did you mean --prefix?"},
        {"--unheard-of", "unknown flag --unheard-of"},
        {"--name", "--name needs a value"},
        {"-x a", "unknown flag -x"},
        {"-n", "-n needs a value"},
        {"-- --on", "unexpected argument \"--on\""},
        {"--on false", "unexpected argument \"false\""},
        {"--on=yes", "--on: want true|false"},
        {"--mode ext", "--mode: want self|external"},
        {"--mode=", "--mode: want"},
        {"--mode=self|external", "--mode: want"},
        {"--grace 5", "--grace: want a duration"},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++)
        expect_part(cases[i].line, parse(cases[i].line), cases[i].cause);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CLUSTER_TEST(a_value_follows_a_space_or_an_equals_sign),
        CLUSTER_TEST(a_mistake_is_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
