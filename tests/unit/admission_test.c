#include "tests/support/cluster.h"
#include "webhook/admission.h"

#define REVIEW(request) "{'apiVersion':'admission.k8s.io/v1','kind':'AdmissionReview','request':{" request "}}"
#define CREATE "'uid':'u1','operation':'CREATE',"

static bool decode(const char *body, struct admission_review *admission, struct error *err) {
    return admission_decode(requoted(body), strlen(body), test_arena(), admission, err);
}

static void a_create_takes_its_name_from_the_object(void **state) {
    (void)state;
    struct admission_review got;
    assert_true(
        decode(REVIEW(CREATE "'name':'','namespace':'vision','resource':{'resource':'pods'},'dryRun':true,"
                             "'userInfo':{'username':'ada'},'object':{'metadata':{'name':'job-x7'}},'oldObject':null"),
               &got, NULL));
    assert_string_equal(got.uid, "u1");
    assert_string_equal(got.resource, "pods");
    assert_string_equal(got.subresource, "");
    assert_string_equal(got.review.namespace, "vision");
    assert_string_equal(got.review.name, "job-x7");
    assert_string_equal(json_shown(got.review.user_info), "{'username':'ada'}");
    assert_true(got.review.dry_run);
    assert_null(got.review.old_object);
}

static void an_update_has_both_objects_and_a_delete_needs_none(void **state) {
    (void)state;
    struct admission_review got;
    assert_true(decode(REVIEW("'uid':'u1','operation':'UPDATE','object':{'v':2},'oldObject':{'v':1}"), &got, NULL));
    assert_string_equal(json_shown(got.review.object), "{'v':2}");
    assert_string_equal(json_shown(got.review.old_object), "{'v':1}");
    assert_false(got.review.dry_run);
    assert_true(decode(REVIEW("'uid':'u1','operation':'DELETE','object':null"), &got, NULL));
}

static void an_unreadable_review_names_the_cause_and_keeps_its_uid(void **state) {
    (void)state;
    const struct {
        const char *body, *cause, *uid;
    } cases[] = {
        {"", "not JSON", NULL},
        {"[]", "AdmissionReview", NULL},
        {"{'apiVersion':'admission.k8s.io/v1beta1','kind':'AdmissionReview'}", "admission.k8s.io/v1", NULL},
        {"{'apiVersion':'admission.k8s.io/v1','kind':'AdmissionReview'}", "request is missing", NULL},
        {REVIEW("'uid':7"), "request.uid", NULL},
        {REVIEW("'uid':'u1','operation':'create'"), "request.operation", "u1"},
        {REVIEW(CREATE "'object':[]"), "request.object", "u1"},
        {REVIEW("'uid':'u1','operation':'UPDATE','object':{}"), "request.oldObject", "u1"},
        {REVIEW(CREATE "'namespace':'a b','object':{}"), "request.namespace", "u1"},
        {text_of(REVIEW(CREATE "'object':{'metadata':{'name':'%0254d'}}"), 0), "253", "u1"},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        struct admission_review got;
        struct error err;
        expect_number(cases[i].body, decode(cases[i].body, &got, &err), false);
        expect_part(cases[i].body, err.text, cases[i].cause);
        expect_text(cases[i].body, got.uid, cases[i].uid);
    }
}

static void only_an_admitted_verdict_is_allowed_and_texts_stay_texts(void **state) {
    (void)state;
    static const struct {
        enum outcome outcome;
        int code;
        const char *reason;
    } cases[] = {
        {OUTCOME_ADMITTED, 0, NULL},
        {OUTCOME_REFUSED, 403, "Forbidden"},
        {OUTCOME_BUSY, 429, "TooManyRequests"},
        {OUTCOME_EXISTS, 409, "AlreadyExists"},
        {OUTCOME_MALFORMED, 400, "BadRequest"},
    };
    static const char text[] = "two \"quoted\"\nlines\\";
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        struct buf out = {0};
        admission_encode(text,
                         &(struct verdict){.outcome = cases[i].outcome,
                                           .reason = "Policy",
                                           .message = text,
                                           .warnings = {"a", "b"},
                                           .warning_count = 2},
                         &out);
        const cJSON *review = json_of("%s", text_taken(&out));
        const char *name = str_or(cases[i].reason, "admitted");
        expect_text(name, json_text(review, "apiVersion"), "admission.k8s.io/v1");
        expect_text(name, json_text(review, "response.uid"), text);
        expect_number(name, json_true(review, "response.allowed"), cases[i].code == 0);
        expect_number(name, json_integer(review, "response.status.code", 0), cases[i].code);
        expect_number(name, json_integer(review, "response.status.details.retryAfterSeconds", 0), 0);
        expect_text(name, json_text(review, "response.status.reason"), cases[i].reason);
        if (cases[i].code)
            expect_text(name, json_shown(json_at(review, "response.status.details")),
                        "{'causes':[{'reason':'Policy'}]}");
        expect_text(name, json_text(review, "response.status.message"), cases[i].code ? text : NULL);
        expect_text(name, json_shown(json_at(review, "response.warnings")), "['a','b']");
    }
}

static void a_warning_has_nothing_that_go_calls_a_control_character(void **state) {
    (void)state;
    struct verdict verdict = {.outcome = OUTCOME_ADMITTED};
    verdict_inform(&verdict, "tab\tline\ndel\x7fnel\xc2\x85£é");
    assert_string_equal(verdict.warnings[0], "tab line del nel £é");
    verdict_free(&verdict);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CLUSTER_TEST(a_create_takes_its_name_from_the_object),
        CLUSTER_TEST(an_update_has_both_objects_and_a_delete_needs_none),
        CLUSTER_TEST(an_unreadable_review_names_the_cause_and_keeps_its_uid),
        CLUSTER_TEST(only_an_admitted_verdict_is_allowed_and_texts_stay_texts),
        CLUSTER_TEST(a_warning_has_nothing_that_go_calls_a_control_character),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
