/* The text of a ledger: its head, and the lines of its holds. */
#include "ledger/page.h"
#include "tests/support/ledger_world.h"

static struct amount two_gpus = {"nvidia.com/gpu", 2000};

static struct hold *make(const char *name, const struct facts *facts, struct error *err) {
    bool no_memory = true;
    struct hold *hold = hold_new("a.1", &(struct hold_subject){"pods", "ns", name, "u", 0}, facts, &no_memory, err);
    assert_false(no_memory);
    return hold;
}

static const char *letters(size_t count) {
    static char text[2048];
    memset(text, 'x', count);
    text[count] = '\0';
    return text;
}

static void a_page_is_a_seal_floors_and_a_line_a_hold(void **state) {
    (void)state;
    struct floors floors = {0};
    floors_raise(&floors, "pods", 90409);
    floors_raise(&floors, "pods", 90408);
    floors_raise(&floors, "nodes", 0);
    floors_raise(&floors, "namespaces", 88007);
    bool no_memory;
    struct hold *hold = hold_new("9c.5e", &(struct hold_subject){"pods", "vision", "eval-0", "e2a9", 90388},
                                 &(struct facts){.amounts = {&two_gpus, 1}, .node = "gpu-17"}, &no_memory, NULL);
    struct buf page = {0};
    page_write_head(&page, "6f1c", 812, &floors);
    page_write_hold(&page, hold);
    assert_string_equal(buf_text(&page), "v1 6f1c 812\nF pods=90409 namespaces=88007\n"
                                         "H 9c.5e pods vision eval-0 e2a9 90388 nvidia.com/gpu=2 @node=gpu-17\n");

    const char *holds;
    assert_int_equal(page_read_head(buf_text(&page), "6f1c", 812, &floors, &holds), SEAL_INTACT);
    assert_true(floors_get(&floors, "pods") == 90409 && floors_get(&floors, "nodes") == 0);
    assert_true(str_starts(holds, "H 9c.5e "));
    free(hold);
    buf_free(&page);
}

static void a_name_cannot_forge_a_field_or_a_line(void **state) {
    (void)state;
    const char *name = "a b\nH x%=\t\xc3\xa9";
    struct hold *hold = make(name, &(struct facts){.amounts = {&two_gpus, 1}}, NULL);
    assert_string_equal(hold->line, "H a.1 pods ns a%20b%0AH%20x%25%3D%09%C3%A9 u 0 nvidia.com/gpu=2");
    assert_string_equal(hold->subject.name, name);
    assert_string_equal(hold->facts, "nvidia.com/gpu=2");
    free(hold);
}

static void a_line_past_1024_bytes_loses_detail_and_then_is_refused(void **state) {
    (void)state;
    struct facts facts = {.amounts = {&two_gpus, 1}, .node = "gpu-17"};
    struct hold *hold = make(letters(976), &facts, NULL);
    assert_int_equal(hold->line_length, 1024);
    assert_string_equal(hold->facts, "nvidia.com/gpu=2 @node=gpu-17");
    free(hold);

    hold = make(letters(977), &facts, NULL);
    assert_string_equal(hold->facts, "nvidia.com/gpu=2 @*");
    free(hold);

    hold = make(letters(986), &facts, NULL);
    assert_int_equal(hold->line_length, 1024);
    free(hold);

    struct error err;
    assert_null(make(letters(987), &facts, &err));
    assert_non_null(strstr(err.text, "more than 1024 bytes"));
}

static void malformed_holds_are_not_read(void **state) {
    (void)state;
    static const char *const lines[] = {
        "",
        "H a.1 pods ns name uid",
        "X a.1 pods ns name uid 0 gpu=1",
        "H a.1 pods  name uid 0 gpu=1",
        "H a.1 pods ns name uid -1 gpu=1",
        "H a.1 pods ns name%2 uid 0 gpu=1",
        "H a.1 pods ns name%00 uid 0 gpu=1",
        "H a.1 pods ns name uid 0 gpu",
        "H a.1 pods ns name uid 0 gpu=-1",
    };
    for (size_t i = 0; i < ARRAY_LEN(lines); i++) {
        bool no_memory = true;
        struct error err;
        if (hold_parse(lines[i], strlen(lines[i]), &no_memory, &err))
            fail_msg("read \"%s\"", lines[i]);
        assert_false(no_memory);
        assert_true(str_starts(err.text, "malformed hold"));
    }
}

static void a_fact_of_a_later_release_is_kept(void **state) {
    (void)state;
    const char *line = "H a.1 pods ns name uid 7 gpu=1 @colour=red";
    bool no_memory;
    struct hold *hold = hold_parse(line, strlen(line), &no_memory, NULL);
    assert_string_equal(hold->line, line);
    assert_true(hold->subject.base == 7);
    free(hold);
}

static void only_a_seal_that_matches_the_metadata_is_intact(void **state) {
    (void)state;
    static const struct {
        const char *name, *data;
        enum seal want;
    } cases[] = {
        {"no floors", "v1 u 7\nF\n", SEAL_INTACT},
        {"new", "", SEAL_BROKEN},
        {"copied", "v1 other 7\nF\n", SEAL_BROKEN},
        {"edited", "v1 u 6\nF\n", SEAL_BROKEN},
        {"a longer generation", "v1 u 70\nF\n", SEAL_BROKEN},
        {"cut after the seal", "v1 u 7\n", SEAL_BROKEN},
        {"cut in the floors", "v1 u 7\nF pods=1", SEAL_BROKEN},
        {"a floor that is no number", "v1 u 7\nF pods=x\n", SEAL_BROKEN},
        {"an earlier version", "v0 u 7\nF\n", SEAL_BROKEN},
        {"not a version", "v2x\n", SEAL_BROKEN},
        {"a later version, whatever follows", "v2 anything", SEAL_LATER},
        {"a much later version", "v10 u 7\nF\n", SEAL_LATER},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        struct floors floors;
        const char *holds;
        enum seal got = page_read_head(cases[i].data, "u", 7, &floors, &holds);
        if (got != cases[i].want)
            fail_msg("%s: got seal %d, want %d", cases[i].name, got, cases[i].want);
    }
}

static void unknown_floors_are_copied_through_and_unknown_holds_for_10_minutes(void **state) {
    struct replica *replica = *state;
    world_seal_ledger(replica->world,
                      "F widgets=99999999999999999999\nH b.1 widgets ns w uid-9 0 gpu=8 @shape=round\n");
    struct ticket *ticket = replica_ask(replica, (struct ask){.pod = 1, .gpus = 8});
    replica_run(replica, 0);
    assert_answer(ticket, ANSWER_YES);
    assert_ledger_has(replica->world, "\nF widgets=99999999999999999999 gpubudgets=1\n"
                                      "H b.1 widgets ns w uid-9 0 gpu=8 @shape=round\nH ");
    replica_run(replica, 10 * MINUTE_MS);
    assert_ledger_has(replica->world, "\nH b.1 widgets ");
    replica_run(replica, MINUTE_MS);
    assert_null(strstr(world_ledger(replica->world), "\nH "));
    assert_ledger_has(replica->world, "\nF widgets=99999999999999999999 ");
}

static void a_bad_line_under_a_good_seal_unseals_the_ledger(void **state) {
    struct replica *replica = *state;
    static const char *const bodies[] = {
        "F\nH b.1 pods ns a uid-1 0 gpu=1\nnonsense\n",
        "F\nH b.1 pods ns a uid-1 0 gpu=1\nH b.1 pods ns a uid-1 0 gpu=1\n",
        "F\nH b.1 pods ns a uid-1 0 gpu=2\n",
        "F\nH b.1 pods ns a uid-1 0 gpu=1",
    };
    for (size_t i = 0; i < ARRAY_LEN(bodies); i++) {
        world_seal_ledger(replica->world, "F\nH b.1 pods ns a uid-1 0 gpu=1\n");
        replica_run(replica, 0);
        assert_true(ledger_state(replica->ledger).sealed);
        assert_int_equal(replica->held, 1);
        world_seal_ledger(replica->world, bodies[i]);
        replica_run(replica, 0);
        assert_false(ledger_state(replica->ledger).sealed);
        assert_int_equal(replica->held, 0);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_page_is_a_seal_floors_and_a_line_a_hold),
        cmocka_unit_test(a_name_cannot_forge_a_field_or_a_line),
        cmocka_unit_test(a_line_past_1024_bytes_loses_detail_and_then_is_refused),
        cmocka_unit_test(malformed_holds_are_not_read),
        cmocka_unit_test(a_fact_of_a_later_release_is_kept),
        cmocka_unit_test(only_a_seal_that_matches_the_metadata_is_intact),
        OPEN_TEST(unknown_floors_are_copied_through_and_unknown_holds_for_10_minutes),
        OPEN_TEST(a_bad_line_under_a_good_seal_unseals_the_ledger),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
