#include "codec/claim.h"
#include "tests/support/cluster.h"

#define TEMPLATE(members) "[{'claimTemplate':{" members "}}]"
#define COUNT(text) TEMPLATE("'className':'h100','count':" text)
#define BAD_COUNT "entry 0: malformed: count must be a plain integer of 32 bits"

/* The error, or the entries. */
static const char *parsed(const char *annotation) {
    struct references references = references_parse(annotation ? requoted(annotation) : NULL, test_arena());
    struct buf text = {0};
    buf_puts(&text, str_or(references.error, ""));
    for (const struct reference *each = references.items; references.count--; each++)
        buf_puts(&text, each->claim ? text_of("<%s>", each->claim) : text_of("<%d %s>", (int)each->count, each->class));
    return text_taken(&text);
}

static void held_template_and_mixed_forms_are_read(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"[{'claim':'train-0'}]", "<train-0>"},
        {COUNT("2"), "<2 h100>"},
        {"[{'claim':'train-0'},{'claimTemplate':{'className':'h100','count':1}}]", "<train-0><1 h100>"},
        {" [ {'claim' : 'a'} ]\r\n", "<a>"},
        {COUNT("2147483647"), "<2147483647 h100>"},
        {"[{'claim':'1.5e3'},{'claim':'../Not a \\'name\\' 2.0'}]", "<1.5e3><../Not a \"name\" 2.0>"},
        {"[{'claimTemplate':{'className':'a','count':1}},{'claimTemplate':{'count':1,'className':'a'}}]", "<1 a><1 a>"},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++)
        expect_text(cases[i][0], parsed(cases[i][0]), cases[i][1]);
}

static void each_fault_has_its_error(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {NULL, "not a JSON list"},
        {"", "not a JSON list"},
        {"train-0", "not a JSON list"},
        {"[{'claim':'a'}", "not a JSON list"},
        {"{'claim':'a'}", "not a JSON list"},
        {"null", "not a JSON list"},
        {"[{'claim':'a'}]x", "not a JSON list"},
        {"[{'claim':'a'}][]", "not a JSON list"},
        {"[]", "no entries"},
        {"['a']", "entry 0: malformed: want an object with claim or claimTemplate"},
        {"[null]", "entry 0: malformed: want an object with claim or claimTemplate"},
        {"[{'claimTemplate':[]}]", "entry 0: malformed: claimTemplate must be an object"},
        {"[{'claim':'a','claimTemplate':null}]", "entry 0: malformed: claimTemplate must be an object"},
        {"[{'Claim':'a'}]", "entry 0: malformed: unknown key \"Claim\"; want claim or claimTemplate"},
        {TEMPLATE("'class':'a'"), "entry 0: malformed: unknown key \"class\"; want className or count"},
        {"[{'claim':'a','claim':'b'}]", "entry 0: malformed: key claim is repeated"},
        {COUNT("1,'count':1"), "entry 0: malformed: key count is repeated"},
        {"[{'claim':1}]", "entry 0: malformed: claim must be a string"},
        {"[{'claim':null}]", "entry 0: malformed: claim must be a string"},
        {TEMPLATE("'className':null,'count':1"), "entry 0: malformed: className must be a string"},
        {COUNT("'1'"), BAD_COUNT},
        {COUNT("null"), BAD_COUNT},
        {COUNT("1.0"), BAD_COUNT},
        {COUNT("1e0"), BAD_COUNT},
        {COUNT("2147483648"), BAD_COUNT},
        {"[{}]", "entry 0: give either claim or claimTemplate"},
        {"[{'claim':''}]", "entry 0: give either claim or claimTemplate"},
        {"[{'claim':'a','claimTemplate':{}}]", "entry 0: give either claim or claimTemplate"},
        {TEMPLATE(""), "entry 0: the template names no class"},
        {TEMPLATE("'className':'','count':1"), "entry 0: the template names no class"},
        {TEMPLATE("'className':'h100'"), "entry 0: count must be 1 or more"},
        {COUNT("0"), "entry 0: count must be 1 or more"},
        {COUNT("-1"), "entry 0: count must be 1 or more"},
        {"[{'claim':'a'},{'claim':'b'},{'claim':'a'}]", "entry 2: claim a is already listed"},
        {"[{'claim':'a'},{},{'Claim':'a'}]", "entry 1: give either claim or claimTemplate"},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++)
        expect_text(str_or(cases[i][0], "absent"), parsed(cases[i][0]), cases[i][1]);
}

static void there_are_at_most_64_entries(void **state) {
    (void)state;
    const char *entries = "{'claim':'c1'}";
    for (int i = 2; i <= 64; i++)
        entries = text_of("%s,{'claim':'c%d'}", entries, i);
    expect_part("64", parsed(text_of("[%s]", entries)), "<c63><c64>");
    expect_text("65", parsed(text_of("[%s,{}]", entries)), "more than 64 entries");
}

static const char *run_of_a(size_t length, const char *tail) {
    char run[256] = "";
    memset(run, 'a', length);
    return text_of("%s%s", run, tail);
}

/* The hashes are the start of what sha256sum prints for the VMI's name. */
static void a_template_name_is_hashed_only_past_253_characters(void **state) {
    (void)state;
    static const struct {
        size_t run;
        const char *tail;
        size_t entry, want_run;
        const char *want_tail;
    } cases[] = {
        {2, "", 3, 2, "-gpu-3"},
        {247, "", 9, 247, "-gpu-9"},
        {247, "", 10, 235, "-d1c97f05a0-gpu-10"},
        {248, "", 0, 236, "-fdff3ab023-gpu-0"},
        {253, "", 0, 236, "-32859a3ab6-gpu-0"},
        {234, "--bbbbbbbbbbbbbbbbb", 0, 234, "-ad6ece79de-gpu-0"},
        {235, ".bbbbbbbbbbbbbbbbb", 0, 235, "-add585f6e7-gpu-0"},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        struct claim_name name = template_claim_name(run_of_a(cases[i].run, cases[i].tail), cases[i].entry);
        assert_string_equal(name.text, run_of_a(cases[i].want_run, cases[i].want_tail));
        assert_true(name_is_subdomain(name.text));
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CLUSTER_TEST(held_template_and_mixed_forms_are_read),
        CLUSTER_TEST(each_fault_has_its_error),
        CLUSTER_TEST(there_are_at_most_64_entries),
        CLUSTER_TEST(a_template_name_is_hashed_only_past_253_characters),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
