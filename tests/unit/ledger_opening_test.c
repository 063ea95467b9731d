/* How a ledger comes to be sealed: at the first install, and after it was lost, edited, copied or restored. */
#include "tests/support/ledger_world.h"

static bool sealed(const struct replica *replica) {
    return ledger_state(replica->ledger).sealed;
}

static void assert_opens_after_40_seconds(struct replica *replica) {
    struct ticket *ticket = replica_ask(replica, (struct ask){.pod = 99, .gpus = 1});
    replica_run(replica, 0);
    assert_answer(ticket, ANSWER_BUSY);
    assert_string_equal(ticket->cause, "the ledger is new or was edited, and opens within a minute");
    int reads = replica->calls[CALL_READ], relists = replica->relists;
    replica_run(replica, 34999);
    assert_int_equal(replica->calls[CALL_READ], reads);
    replica_run(replica, 1);
    assert_int_equal(replica->calls[CALL_READ], reads + 1);
    replica_run(replica, 4999);
    assert_false(sealed(replica));
    assert_int_equal(replica->relists, relists);
    replica_run(replica, 1);
    assert_true(sealed(replica));
    assert_int_equal(replica->relists, relists + 1);
}

static void a_first_install_opens_at_once_with_floors_from_fresh_lists(void **state) {
    struct replica *replica = *state;
    world_store_pod(replica->world, 1, 2);
    replica_run(replica, 0);
    assert_string_equal(world_ledger(replica->world), "v1 ledger-1 2\nF pods=2 gpubudgets=1\n");
    assert_string_equal(replica->world->origin, "ledger-1");
    assert_int_equal(replica->relists, 1);
}

static void nothing_is_sealed_until_every_kind_is_listed(void **state) {
    struct replica *replica = *state;
    replica->pods_stalled = true;
    replica_run(replica, HOUR_MS);
    assert_string_equal(world_ledger(replica->world), "");
    replica->pods_stalled = false;
    replica_run(replica, 0);
    assert_true(sealed(replica));
}

static void two_replicas_that_install_at_once_share_one_ledger(void **state) {
    struct replica *replica = *state, *other = replica_start(replica->world, 1);
    replica_turn(other);
    replica_serve(other);
    replica_turn(other);
    assert_int_equal(other->sent.call, CALL_CREATE);
    replica_run(replica, 0);
    replica_serve(other);
    replica_run(other, 50);
    assert_true(sealed(other));
    assert_string_equal(world_ledger(replica->world), "v1 ledger-1 2\nF gpubudgets=1\n");
}

static void a_review_waits_for_the_first_read(void **state) {
    struct replica *replica = *state;
    world_seal_ledger(replica->world, "F\n");
    replica_start(replica->world, 0);
    struct ticket *ticket = replica_ask(replica, (struct ask){.pod = 1, .gpus = 1});
    replica_turn(replica);
    assert_false(ticket->answered);
    replica_run(replica, 0);
    assert_answer(ticket, ANSWER_YES);
    assert_string_equal(replica->world->origin, "ledger-1");
}

static void an_origin_that_cannot_be_read_is_not_taken_for_a_first_install(void **state) {
    struct replica *replica = *state;
    world_edit_ledger(replica->world, "");
    for (int tries = 0; tries < 10; tries++) {
        replica_turn(replica);
        if (replica->sent.call == CALL_ORIGIN)
            replica_reply(replica, (struct outcome){.reply = REPLY_UNKNOWN});
        else
            replica_serve(replica);
        replica->world->now.ms += SECOND_MS;
    }
    assert_int_equal(replica->calls[CALL_ORIGIN], 9);
    assert_int_equal(replica->relists, 0);
}

static void a_deleted_ledger_is_waited_out_and_its_late_pods_are_under_the_floor(void **state) {
    struct replica *replica = *state;
    world_delete_ledger(replica->world);
    world_store_pod(replica->world, 1, 8);
    assert_opens_after_40_seconds(replica);
    assert_string_equal(world_ledger(replica->world), "v1 ledger-2 2\nF pods=5 gpubudgets=1\n");
}

static void the_origin_tells_a_new_process_that_a_ledger_was_lost(void **state) {
    struct replica *replica = *state;
    world_delete_ledger(replica->world);
    assert_opens_after_40_seconds(replica_start(replica->world, 0));
}

static void a_process_that_saw_another_ledger_waits_whatever_the_origin_says(void **state) {
    struct replica *replica = *state;
    world_seal_ledger(replica->world, "F\n");
    replica_catch_up(replica, TOPIC_LEDGER);
    world_delete_ledger(replica->world);
    memcpy(replica->world->origin, "ledger-2", sizeof "ledger-2");
    assert_opens_after_40_seconds(replica);
}

static void an_edited_ledger_is_waited_out(void **state) {
    struct replica *replica = *state;
    world_edit_ledger(replica->world, "v1 ledger-1 2\nF\nH b.1 pods ns a uid-1 0 gpu=1\n");
    assert_opens_after_40_seconds(replica);
    assert_string_equal(world_ledger(replica->world), "v1 ledger-1 4\nF gpubudgets=1\n");
}

static void a_copied_ledger_is_waited_out_and_its_floors_are_dropped(void **state) {
    struct replica *replica = *state;
    world_delete_ledger(replica->world);
    world_edit_ledger(replica->world, "v1 ledger-1 1\nF pods=90000\n");
    assert_opens_after_40_seconds(replica);
    assert_string_equal(world_ledger(replica->world), "v1 ledger-2 2\nF gpubudgets=1\n");
}

static void a_second_edit_starts_the_wait_again(void **state) {
    struct replica *replica = *state;
    world_edit_ledger(replica->world, "one");
    replica_run(replica, 39 * SECOND_MS);
    world_edit_ledger(replica->world, "two");
    assert_opens_after_40_seconds(replica);
}

static void a_label_neither_unseals_nor_starts_the_wait_again(void **state) {
    struct replica *replica = *state;
    world_label_ledger(replica->world);
    replica_run(replica, 0);
    assert_true(sealed(replica));
    world_edit_ledger(replica->world, "");
    replica_run(replica, 39 * SECOND_MS);
    world_label_ledger(replica->world);
    replica_run(replica, SECOND_MS);
    assert_true(sealed(replica));
}

static void the_last_5_seconds_count_from_the_return_of_the_read(void **state) {
    struct replica *replica = *state;
    world_edit_ledger(replica->world, "");
    replica_run(replica, 0);
    replica->world->now.ms += 35 * SECOND_MS;
    replica_turn(replica);
    replica->world->now.ms += MINUTE_MS;
    replica_run(replica, 4999);
    assert_false(sealed(replica));
    replica_run(replica, 1);
    assert_true(sealed(replica));
}

static void a_deletion_that_the_watch_missed_is_found_by_a_write_or_a_doubt(void **state) {
    struct replica *replica = *state, *doubter = replica_start(replica->world, 1);
    replica_run(doubter, 0);
    world_delete_ledger(replica->world);
    replica->cursors[TOPIC_LEDGER] = doubter->cursors[TOPIC_LEDGER] = replica->world->changes;
    ledger_on_doubt(doubter->ledger);
    replica_turn(doubter);
    replica_serve(doubter);
    assert_false(sealed(doubter));
    assert_opens_after_40_seconds(replica);
}

static void a_later_format_is_neither_judged_by_nor_written(void **state) {
    struct replica *replica = *state;
    world_edit_ledger(replica->world, "v2 whatever comes next");
    struct ticket *ticket = replica_ask(replica, (struct ask){.pod = 1, .gpus = 1});
    replica_run(replica, 0);
    assert_answer(ticket, ANSWER_BUSY);
    assert_true(ledger_state(replica->ledger).later_format);
    assert_false(ledger_in_force(replica->ledger, "gpubudgets", 1));
    ledger_on_foreign(replica->ledger);
    replica_run(replica, HOUR_MS);
    assert_int_equal(replica->calls[CALL_WRITE], 0);
}

static void a_read_older_than_the_copy_starts_everything_again(void **state) {
    struct replica *replica = *state;
    replica_ask(replica, (struct ask){.pod = 1, .gpus = 8});
    replica_run(replica, 0);
    world_store_pod(replica->world, 1, 8);
    replica_run(replica, 3 * SECOND_MS);
    world_restore(replica->world, 3);
    ledger_on_doubt(replica->ledger);
    replica_turn(replica);
    replica_serve(replica);
    assert_int_equal(replica->forgets, 1);
    assert_false(ledger_state(replica->ledger).read);

    struct ticket *ticket = replica_ask(replica, (struct ask){.pod = 2, .gpus = 8});
    replica_run(replica, 0);
    assert_answer(ticket, ANSWER_YES);
    assert_ledger_has(replica->world, "v1 ledger-1 3\nF gpubudgets=1\nH ");
}

static void a_restore_drops_the_ages_of_holds(void **state) {
    struct replica *replica = *state;
    replica_ask(replica, (struct ask){.pod = 1, .gpus = 8});
    replica_run(replica, 39 * SECOND_MS);
    ledger_on_restored(replica->ledger);
    replica_run(replica, 39999);
    assert_int_equal(replica->held, 8);
    replica_run(replica, 1);
    assert_int_equal(replica->held, 0);
}

static void floors_from_another_cluster_unseal_the_ledger(void **state) {
    struct replica *replica = *state;
    ledger_on_foreign(replica->ledger); /* About a floor that is no longer there. */
    replica_run(replica, 0);
    assert_int_equal(replica->calls[CALL_WRITE], 0);

    world_seal_ledger(replica->world, "F pods=90000\n");
    replica_run(replica, MINUTE_MS);
    assert_true(sealed(replica) && ledger_state(replica->ledger).behind);
    ledger_on_foreign(replica->ledger);
    assert_opens_after_40_seconds(replica);
    assert_string_equal(world_ledger(replica->world), "v1 ledger-1 5\nF gpubudgets=1\n");
}

static void a_foreign_ledger_that_is_deleted_meanwhile_is_not_emptied(void **state) {
    struct replica *replica = *state;
    world_seal_ledger(replica->world, "F pods=90000\n");
    replica_run(replica, MINUTE_MS);
    ledger_on_foreign(replica->ledger);
    world_delete_ledger(replica->world);
    replica_run(replica, SECOND_MS);
    assert_int_equal(replica->calls[CALL_WRITE], 0);
}

static void a_lost_ledger_opens_only_once_all_is_fenced_and_with_the_fences_under_its_floor(void **state) {
    struct replica *replica = *state;
    replica->unfenced = true;
    world_delete_ledger(replica->world);
    replica_run(replica, HOUR_MS);
    assert_false(sealed(replica));
    world_store_pod(replica->world, 1, 0);
    replica->unfenced = false;
    replica_run(replica, SECOND_MS);
    assert_string_equal(world_ledger(replica->world), "v1 ledger-2 2\nF pods=6 gpubudgets=1\n");
}

static void a_first_install_has_nothing_to_fence(void **state) {
    struct replica *replica = *state;
    replica->unfenced = true;
    replica_run(replica, 0);
    assert_true(sealed(replica));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        FRESH_TEST(a_first_install_opens_at_once_with_floors_from_fresh_lists),
        FRESH_TEST(nothing_is_sealed_until_every_kind_is_listed),
        FRESH_TEST(two_replicas_that_install_at_once_share_one_ledger),
        FRESH_TEST(a_review_waits_for_the_first_read),
        FRESH_TEST(an_origin_that_cannot_be_read_is_not_taken_for_a_first_install),
        OPEN_TEST(a_deleted_ledger_is_waited_out_and_its_late_pods_are_under_the_floor),
        OPEN_TEST(the_origin_tells_a_new_process_that_a_ledger_was_lost),
        FRESH_TEST(a_process_that_saw_another_ledger_waits_whatever_the_origin_says),
        OPEN_TEST(an_edited_ledger_is_waited_out),
        OPEN_TEST(a_copied_ledger_is_waited_out_and_its_floors_are_dropped),
        OPEN_TEST(a_second_edit_starts_the_wait_again),
        OPEN_TEST(a_label_neither_unseals_nor_starts_the_wait_again),
        OPEN_TEST(the_last_5_seconds_count_from_the_return_of_the_read),
        OPEN_TEST(a_deletion_that_the_watch_missed_is_found_by_a_write_or_a_doubt),
        OPEN_TEST(a_later_format_is_neither_judged_by_nor_written),
        OPEN_TEST(a_read_older_than_the_copy_starts_everything_again),
        OPEN_TEST(a_restore_drops_the_ages_of_holds),
        OPEN_TEST(floors_from_another_cluster_unseal_the_ledger),
        OPEN_TEST(a_foreign_ledger_that_is_deleted_meanwhile_is_not_emptied),
        OPEN_TEST(a_lost_ledger_opens_only_once_all_is_fenced_and_with_the_fences_under_its_floor),
        FRESH_TEST(a_first_install_has_nothing_to_fence),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
