#include "codec/pod.h"
#include "model/facts.h"
#include "tests/support/cluster.h"

#define TERMS(terms) \
    "'affinity':{'nodeAffinity':{'requiredDuringSchedulingIgnoredDuringExecution':{'nodeSelectorTerms':[" terms "]}}}"
#define TERM(key, match, values) "{'matchExpressions':[{'key':'" key "','operator':'" match "','values':[" values "]}]}"
#define BY_NAME "{'matchFields':[{'key':'metadata.name','operator':'In','values':['n1']}]}"

static struct facts facts_of(const char *spec) {
    struct pod pod;
    assert_true(pod_decode(a_pod("n", "p", 2, spec), test_arena(), &pod));
    return pod.facts;
}

static const char *line_of(struct facts facts, size_t most) {
    struct buf line = {0};
    facts_format(&facts, most, &line);
    return text_taken(&line);
}

static struct facts parsed(const char *line) {
    struct facts facts;
    expect_number(line, facts_parse(line, test_arena(), &facts, NULL), true);
    return facts;
}

static void a_line_that_is_too_long_loses_its_terms_then_its_selector_then_its_node(void **state) {
    (void)state;
    struct facts facts =
        facts_of("'nodeName':'gpu-17','nodeSelector':{'pool':'a'}," TERMS(TERM("zone", "In", "'east','west'")));
    assert_string_equal(line_of(facts, 69), GPU "=2 @node=gpu-17 @select:pool=a @term0:zone:In=east,west");
    assert_string_equal(line_of(facts, 68), GPU "=2 @node=gpu-17 @select:pool=a @*");
    assert_string_equal(line_of(facts, 46), GPU "=2 @node=gpu-17 @*");
    assert_string_equal(line_of(facts, 31), GPU "=2 @*");
}

static void a_line_reads_back_as_itself(void **state) {
    (void)state;
    static const char *const lines[] = {GPU "=0.125 amd.com/gpu=3", GPU "=9223372036854775.807",
                                        GPU "=1 @select:a= @select:b=%20",
                                        GPU "=1 @term0:a:Exists= @term0:b:Gt=3 @term1:a:NotIn=x,,y"};
    for (size_t i = 0; i < ARRAY_LEN(lines); i++)
        assert_string_equal(line_of(parsed(lines[i]), SIZE_MAX), lines[i]);
}

static void any_byte_in_a_word_stays_in_that_word(void **state) {
    (void)state;
    char word[256] = "";
    for (int i = 1; i < 256; i++)
        word[i - 1] = (char)i;
    struct facts facts = {.amounts = {&(struct amount){word, 1000}, 1},
                          .node = word,
                          .affinity.selector = {&(struct label){word, word}, 1}};
    const char *line = line_of(facts, SIZE_MAX);
    assert_null(strpbrk(line, "\r\n"));
    facts = parsed(line);
    assert_int_equal(amounts_get(facts.amounts, word), 1000);
    expect_text("node", facts.node, word);
    expect_text("selector", labels_get(facts.affinity.selector, word), word);
}

static void unknown_facts_are_skipped_and_malformed_ones_refused(void **state) {
    (void)state;
    static const char *const malformed[] = {GPU,         GPU "=",     GPU "=-1",  "a%2=1",     "a%00=1",
                                            "@node=%zz", "@select=a", "@term0=a", "@term0:a=b"};
    assert_string_equal(line_of(parsed(GPU "=1 @vmi=abc @*"), SIZE_MAX), GPU "=1 @*");
    for (size_t i = 0; i < ARRAY_LEN(malformed); i++) {
        struct facts facts;
        expect_number(malformed[i], facts_parse(malformed[i], test_arena(), &facts, NULL), false);
    }
}

static void a_class_is_excluded_only_by_proof_and_never_by_a_wildcard(void **state) {
    (void)state;
    static const struct {
        const char *name, *spec;
        bool excluded;
    } cases[] = {
        {"nothing", "", false},
        {"the same pool", "'nodeSelector':{'pool':'a'}", false},
        {"another pool", "'nodeSelector':{'pool':'b'}", true},
        {"another label", "'nodeSelector':{'zone':'b'}", false},
        {"In, among them", TERMS(TERM("pool", "In", "'b','a'")), false},
        {"In, not among them", TERMS(TERM("pool", "In", "'b','c'")), true},
        {"NotIn, among them", TERMS(TERM("pool", "NotIn", "'a'")), true},
        {"NotIn, not among them", TERMS(TERM("pool", "NotIn", "'b'")), false},
        {"Exists, of another label", TERMS(TERM("zone", "Exists", "")), false},
        {"DoesNotExist", TERMS(TERM("pool", "DoesNotExist", "")), true},
        {"Gt, below", TERMS(TERM("memory", "Gt", "'79'")), false},
        {"Gt, equal", TERMS(TERM("memory", "Gt", "'80'")), true},
        {"Lt, above", TERMS(TERM("memory", "Lt", "'100'")), false},
        {"Lt, equal", TERMS(TERM("memory", "Lt", "'80'")), true},
        {"an unknown operator", TERMS(TERM("pool", "Near", "'b'")), false},
        {"one term of two", TERMS(TERM("pool", "In", "'b'") "," TERM("zone", "In", "'b'")), false},
        {"both terms", TERMS(TERM("pool", "In", "'b'") "," TERM("pool", "In", "'c'")), true},
        {"a term that names a node", TERMS(TERM("pool", "In", "'b'") "," BY_NAME), false},
    };
    struct labels class = decode_labels(json_of("{'pool':'a','memory':'80'}"), test_arena());
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        struct facts facts = facts_of(cases[i].spec);
        struct facts held = parsed(line_of(facts, SIZE_MAX)), wildcard = parsed(line_of(facts, 0));
        expect_number(cases[i].name, affinity_excludes(&facts.affinity, class), cases[i].excluded);
        expect_number(cases[i].name, affinity_excludes(&held.affinity, class), cases[i].excluded);
        expect_number(cases[i].name, affinity_excludes(&wildcard.affinity, class), false);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CLUSTER_TEST(a_line_that_is_too_long_loses_its_terms_then_its_selector_then_its_node),
        CLUSTER_TEST(a_line_reads_back_as_itself),
        CLUSTER_TEST(any_byte_in_a_word_stays_in_that_word),
        CLUSTER_TEST(unknown_facts_are_skipped_and_malformed_ones_refused),
        CLUSTER_TEST(a_class_is_excluded_only_by_proof_and_never_by_a_wildcard),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
