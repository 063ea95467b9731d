#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <stdlib.h>

#include "base/json.h"
#include "sync/watch.h"
#include "tests/support/fake_api.h"

#define OBJECT(name, rv) "{\"metadata\":{\"name\":\"" name "\",\"resourceVersion\":\"" rv "\"}}"
#define PAGE(rv, token, items) \
    "{\"items\":[" items "],\"metadata\":{\"resourceVersion\":\"" rv "\",\"continue\":\"" token "\"}}"
#define LIST(rv, items) PAGE(rv, "", items)
#define EVENT(type, name, rv) "{\"type\":\"" type "\",\"object\":" OBJECT(name, rv) "}\n"
#define STATUS(code, text) "{\"type\":\"ERROR\",\"object\":{\"code\":" #code ",\"message\":\"" text "\"}}\n"

static struct fake_api fake;
static struct watch *watch;
static struct buf told; /* What the sink has heard. */
static rv_t needed;
static const char *refuse_on, *reset_on;

static bool hear(const char *sign, const char *word, struct error *err) {
    buf_printf(&told, "%s%s ", sign, word);
    if (str_eq(word, reset_on))
        watch_reset(watch);
    return !str_eq(word, refuse_on) || error_set(err, "no room");
}

static bool on_put(void *context, const cJSON *object, struct instant now, struct error *err) {
    (void)context, (void)now;
    return hear("+", json_text(object, "metadata.name"), err);
}

static bool on_remove(void *context, const cJSON *object, struct instant now, struct error *err) {
    (void)context, (void)now;
    return hear("-", json_text(object, "metadata.name"), err);
}

static void on_begin(void *context) {
    (void)context;
    assert_false(watch_live(watch)); /* W3 */
    hear("", "begin", NULL);
}

static bool on_end(void *context, struct instant now, struct error *err) {
    (void)context, (void)now;
    return hear("", "end", err);
}

static rv_t on_floor(void *context) {
    (void)context;
    return needed;
}

static void on_foreign(void *context, struct instant now) {
    (void)context, (void)now;
    hear("", "foreign", NULL);
}

static void on_restored(void *context, struct instant now) {
    (void)context, (void)now;
    hear("", "restored", NULL);
}

static struct watch_sink sink;

static void create(struct watch_options options) {
    watch_free(watch);
    options.name = "things";
    options.paths = (struct strings){(const char *[]){"/v2", "/v1"}, options.paths.count ? options.paths.count : 1};
    watch = watch_new(&fake.api, &options, &sink);
}

static int set_up(void **state) {
    (void)state;
    fake_api_init(&fake);
    sink = (struct watch_sink){NULL, on_put, on_remove, on_begin, on_end, on_floor, NULL, on_foreign};
    needed = 0;
    refuse_on = reset_on = NULL;
    create((struct watch_options){0});
    return 0;
}

static int tear_down(void **state) {
    (void)state;
    watch_free(watch);
    watch = NULL;
    size_t open = fake_open_count(&fake);
    fake_api_free(&fake);
    buf_free(&told);
    return open ? -1 : 0;
}

/* Moves the clock, steps, and returns how long the watch then wants to sleep. */
static int64_t after(int64_t ms) {
    fake_advance(&fake, ms);
    int64_t next_ms = watch_step(watch, fake.now);
    return next_ms == NEVER ? NEVER : next_ms - fake.now.ms;
}

static struct fake_call *request(const char *path) {
    after(0);
    return fake_expect(&fake, "GET", path);
}

#define list() request("/v2?limit=500")
#define probe() request("/v2?limit=1")
#define stream(rv) request("/v2?watch=true&resourceVersion=" rv "&allowWatchBookmarks=true&timeoutSeconds=*")
#define assert_position(rv) assert_string_equal(rv_format(watch_position(watch)).text, rv)
#define assert_trouble(text) assert_string_equal(str_or(watch_trouble(watch), "live"), text)
#define assert_told(text) (assert_string_equal(buf_text(&told), text), buf_clear(&told))

static void back_off(void) {
    size_t sent = fake.sent;
    int64_t wait_ms = after(0);
    assert_in_range(wait_ms, 100, 5000);
    after(wait_ms - 1);
    assert_int_equal(fake.sent, sent);
    after(1);
}

static struct fake_call *go_live(void) {
    fake_reply(list(), 200, LIST("10", OBJECT("a", "7")));
    struct fake_call *call = stream("10");
    fake_stream(call, "");
    fake_reply(probe(), 200, LIST("10", OBJECT("a", "7")));
    assert_trouble("live");
    assert_told("begin +a end ");
    return call;
}

static void is_live_only_after_the_list_the_200_and_the_probe(void **state) {
    (void)state;
    assert_trouble("not listed yet");
    assert_false(watch_served(watch));
    fake_reply(list(), 200, LIST("10", OBJECT("a", "7") "," OBJECT("b", "8")));
    assert_told("begin +a +b end ");
    assert_true(watch_served(watch));
    assert_int_equal(stream("10")->request.lane, LANE_WATCH);
    assert_int_equal(fake_open_count(&fake), 1);
    fake_stream(stream("10"), "");
    assert_false(watch_live(watch));
    fake_reply(probe(), 200, PAGE("12", "more", OBJECT("a", "7")));
    assert_trouble("live");
    assert_position("10");
    assert_told("");
}

static void items_reach_the_sink_before_their_page_ends(void **state) {
    (void)state;
    fake_stream(list(), "{\"items\":[" OBJECT("a", "7") ",{\"meta");
    assert_told("begin +a ");
    fake_fail(list(), "reset");
    assert_trouble("list: reset");
    assert_position("0");
    back_off();
    go_live();
}

static void continues_past_short_and_empty_pages(void **state) {
    (void)state;
    fake_reply(list(), 200, PAGE("10", "x/+=&", OBJECT("a", "7")));
    fake_reply(request("/v2?limit=500&continue=x%2F%2B%3D%26"), 200, PAGE("10", "y", ""));
    assert_position("0");
    fake_reply(request("/v2?limit=500&continue=y"), 200, "{\"metadata\":{\"resourceVersion\":\"10\"},\"items\":null}");
    assert_told("begin +a end ");
    assert_position("10");
    assert_int_equal(watch_counts(watch).lists, 1);
}

static void an_expired_token_starts_the_list_again(void **state) {
    (void)state;
    fake_reply(list(), 200, PAGE("9", "x", OBJECT("old", "7")));
    fake_reply(request("*continue=x"), 410, "{\"metadata\":{\"continue\":\"mixed\"}}");
    assert_told("begin +old ");
    go_live();
}

static void a_selector_is_escaped_on_every_request(void **state) {
    (void)state;
    create((struct watch_options){.field_selector = "metadata.name=a b"});
    fake_reply(request("/v2?limit=500&fieldSelector=metadata.name%3Da%20b"), 200, LIST("10", ""));
    fake_stream(request("/v2?watch=true*&fieldSelector=metadata.name%3Da%20b"), "");
    request("/v2?limit=1&fieldSelector=metadata.name%3Da%20b");
}

static void events_and_bookmarks_move_the_position_forward(void **state) {
    (void)state;
    struct fake_call *call = go_live();
    fake_stream(call, EVENT("ADDED", "b", "11") EVENT("MODIFIED", "b", "99") EVENT("DELETED", "a", "100"));
    assert_told("+b +b -a ");
    assert_position("100");
    fake_stream(call, EVENT("BOOKMARK", "", "18446744073709551617") EVENT("BOOKMARK", "", "150"));
    assert_told("");
    assert_position("18446744073709551617");
    assert_int_equal(watch_counts(watch).events, 3);
}

static void an_event_from_the_past_is_not_applied(void **state) {
    (void)state;
    fake_stream(go_live(), EVENT("ADDED", "b", "9"));
    assert_trouble("watch: an event at resourceVersion 9 came after 10");
    assert_position("10");
    back_off();
    go_live();
}

static void gone_in_either_form_means_a_list(void **state) {
    (void)state;
    fake_stream(go_live(), STATUS(410, "too old") EVENT("ADDED", "late", "11"));
    assert_trouble("watch: 410: too old");
    struct fake_call *call = go_live();
    after(20000);
    fake_end(call);
    fake_reply(stream("10"), 410, "{\"message\":\"gone\"}");
    assert_trouble("watch: 410: gone");
    call = go_live();
    fake_stream(call, STATUS(410, "too old"));
    back_off(); /* Twice in a row. */
    go_live();
}

static void errors_and_bad_lines_resume_from_the_same_position(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {STATUS(500, "etcd is down"), "watch: 500: etcd is down"},
        {"<html>\n", "watch: not JSON: malformed or cut short at byte 0 of 7"},
        {EVENT("SURPRISE", "b", "12"), "watch: unknown type of event \"SURPRISE\""},
        {EVENT("ADDED", "b", "x12"), "watch: want a resourceVersion that is a positive decimal number, got \"x12\""},
        {EVENT("BOOKMARK", "", "0"), "watch: want a resourceVersion that is a positive decimal number, got \"0\""},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        create((struct watch_options){0});
        struct fake_call *call = go_live();
        fake_stream(call, cases[i][0]);
        assert_trouble(cases[i][1]);
        assert_int_equal(call->state, FAKE_CANCELLED);
        assert_told("");
        back_off();
        stream("10");
    }
}

static void a_cut_line_is_a_failure_and_is_forgotten(void **state) {
    (void)state;
    fake_reply(go_live(), 200, EVENT("ADDED", "b", "11") "{\"type\":\"ADD");
    assert_trouble("watch: it ended in the middle of an event");
    back_off();
    fake_stream(stream("11"), EVENT("ADDED", "c", "12"));
    assert_told("+b +c ");
}

static void a_deep_object_is_read_without_its_depths(void **state) {
    (void)state;
    struct buf line = {0};
    buf_puts(&line, "{\"type\":\"ADDED\",\"object\":{\"spec\":");
    for (int i = 0; i < 10000; i++)
        buf_puts(&line, i < 5000 ? "[\"]\\\"[\"," : i == 5000 ? "0]" : "]");
    buf_puts(&line, ",\"metadata\":{\"name\":\"deep\",\"resourceVersion\":\"11\"}}}\n");
    fake_stream(go_live(), line.data);
    assert_told("+deep ");
    buf_free(&line);
}

static void an_unreadable_object_is_named_and_a_list_goes_past_its_event(void **state) {
    (void)state;
    const char *line =
        "{\"type\":\"ADDED\",\"object\":{\"metadata\":{\"name\":\"odd\",\"namespace\":\"acme\"},\"a\":?}}\n";
    fake_stream(go_live(), line);
    assert_trouble("watch: object acme/odd: not JSON: malformed or cut short at byte 75 of 79");
    back_off();
    fake_stream(stream("10"), line);
    back_off();
    fake_stream(list(), "{\"items\":[");
    fake_stream(list(), strstr(line, "{\"metadata"));
    assert_trouble("list: object acme/odd: not JSON: malformed or cut short at byte 50 of 52");
    assert_told("begin ");
}

static void a_malformed_list_never_ends(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"", "list: not JSON: it is empty"},
        {"{\"items\":[", "list: not JSON: malformed or cut short at byte 9 of 10"},
        {OBJECT("a", "7"), "list: not a list: it has no array of items"},
        {"{\"\\u0069tems\":[{}]}", "list: not a list: it has no array of items"},
        {LIST("", ""), "list: want a resourceVersion that is a positive decimal number, got \"\""},
        {LIST("10", OBJECT("a", "07")), "list: want a resourceVersion that is a positive decimal number, got \"07\""},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        fake_reply(list(), 200, cases[i][0]);
        assert_trouble(cases[i][1]);
        assert_told("begin ");
        back_off();
    }
}

static void renewals_keep_it_live_even_if_their_probe_fails(void **state) {
    (void)state;
    struct fake_call *call = go_live();
    after(30000);
    fake_end(call);
    assert_int_equal(after(0), 1000);
    after(999);
    fake_stream(stream("10"), "");
    after(5000);
    fake_reply(probe(), 429, "");
    assert_trouble("live");
    back_off();
    fake_reply(probe(), 200, LIST("10", ""));
    assert_true(after(0) > 20000);
    assert_trouble("live");
}

static void a_renewal_that_takes_a_second_ends_liveness(void **state) {
    (void)state;
    fake_end(go_live());
    after(0);
    after(1000);
    assert_trouble("watch: not renewed within 1 s");
    fake_stream(stream("10"), "");
    fake_reply(probe(), 500, "down");
    assert_trouble("probe: 500: down");
    back_off();
    fake_reply(probe(), 200, LIST("10", ""));
    assert_trouble("live");
}

static void streams_that_end_at_once_do_not_spin(void **state) {
    (void)state;
    fake_end(go_live());
    fake_end(stream("10"));
    assert_trouble("watch: the server keeps ending it at once");
    back_off();
}

static void the_watchdog_aborts_five_seconds_after_the_timeout(void **state) {
    (void)state;
    long least = 1000, most = 0;
    for (uint64_t seed = 0; seed < 200; seed++) {
        create((struct watch_options){.seed = seed});
        struct fake_call *call = go_live();
        long seconds = strtol(strrchr(call->request.path, '=') + 1, NULL, 10);
        least = min64(least, seconds);
        most = max64(most, seconds);
        assert_int_equal(after(seconds * 1000 + 4999), 1);
        assert_trouble("live");
        after(1);
        assert_trouble("watch: the server did not end it in time");
        assert_int_equal(call->state, FAKE_CANCELLED);
    }
    assert_int_equal(least, 30);
    assert_int_equal(most, 60);
    back_off();
    after(10000);
    assert_trouble("watch: no answer in time");
}

static void time_in_the_servers_queue_is_no_part_of_a_streams_timeout(void **state) {
    (void)state;
    fake_reply(list(), 200, LIST("10", ""));
    struct fake_call *call = stream("10");
    long seconds = strtol(strrchr(call->request.path, '=') + 1, NULL, 10);
    after(9000);
    fake_stream(call, "");
    fake_reply(probe(), 200, LIST("10", ""));
    assert_int_equal(after(seconds * 1000), 5000);
    assert_trouble("live");
    assert_int_equal(call->request.timeout_ms, seconds * 1000 + 15000);
}

static void a_list_goes_past_an_event_that_the_server_twice_fails_to_send(void **state) {
    (void)state;
    fake_stream(go_live(), STATUS(500, "no key to decrypt it"));
    assert_trouble("watch: 500: no key to decrypt it");
    back_off();
    fake_stream(stream("10"), STATUS(500, "no key to decrypt it"));
    back_off();
    fake_reply(list(), 200, LIST("20", ""));
    assert_position("20");
}

static void backoff_grows_and_obeys_retry_after_with_no_list(void **state) {
    (void)state;
    struct fake_call *call = go_live();
    static const int64_t longest[] = {200, 400, 800, 1600, 3200, 5000, 5000};
    for (size_t i = 0; i < ARRAY_LEN(longest); i++, call = stream("10")) {
        fake_fail(call, "refused");
        assert_in_range(after(0), longest[i] / 2, longest[i]);
        back_off();
    }
    fake_respond(call, (struct api_response){.status = 429, .retry_after_ms = 7000});
    assert_int_equal(after(0), 7000);
    after(7000);
    fake_stream(stream("10"), "");
    fake_reply(probe(), 200, LIST("10", ""));
    after(10000);
    fake_fail(stream("10"), "reset");
    assert_in_range(after(0), 100, 200);
    assert_int_equal(watch_counts(watch).failures, 9);
}

static void a_403_and_a_required_kinds_404_are_never_empty(void **state) {
    (void)state;
    fake_reply(list(), 404, "not found");
    assert_trouble("list: 404: not found");
    create((struct watch_options){.optional = true, .paths.count = 2});
    fake_reply(list(), 403, "{\"message\":\"forbidden\"}");
    assert_trouble("list: 403: forbidden");
    assert_told("");
    back_off();
    list();
}

static void an_absent_kind_covers_only_floors_read_before_its_list(void **state) {
    (void)state;
    create((struct watch_options){.optional = true, .paths.count = 2});
    needed = 5;
    fake_reply(list(), 404, "404 page not found");
    needed = 8;
    fake_reply(request("/v1?limit=500"), 404, "");
    assert_trouble("live");
    assert_false(watch_served(watch));
    assert_position("5");
    assert_told("begin end ");
    fake_reply(list(), 404, ""); /* At once, for the higher floor. */
    fake_reply(request("/v1?limit=500"), 404, "");
    assert_position("8");
    assert_int_equal(after(0), 5000);
    after(5000);
    fake_reply(list(), 404, "");
    assert_trouble("live");
    assert_told("");
    fake_reply(request("/v1?limit=500"), 200, LIST("10", OBJECT("a", "9")));
    assert_told("begin +a end ");
    request("/v1?watch=true&resourceVersion=10&*");
}

static void a_deleted_crd_empties_the_kind(void **state) {
    (void)state;
    create((struct watch_options){.optional = true});
    fake_end(go_live());
    fake_reply(stream("10"), 404, "");
    assert_false(watch_live(watch));
    fake_reply(list(), 404, "");
    assert_told("begin end ");
    assert_trouble("live");
    assert_false(watch_served(watch));
    assert_position("10");
    after(5000);
    fake_reply(list(), 503, "starting");
    assert_trouble("list: 503: starting");
}

static void a_probe_from_before_the_position_resets_it(void **state) {
    (void)state;
    fake_end(go_live());
    fake_stream(stream("10"), "");
    fake_reply(probe(), 200, LIST("9", ""));
    assert_trouble("the API server is at resourceVersion 9, before 10: etcd was restored");
    assert_position("0");
    fake_reply(list(), 200, LIST("9", ""));
    assert_position("9");
}

static void a_list_from_before_the_position_is_left_to_the_owner(void **state) {
    (void)state;
    sink.restored = on_restored;
    create((struct watch_options){0});
    fake_stream(go_live(), STATUS(504, "Timeout: Too large resource version: 10, current: 9"));
    fake_reply(list(), 200, LIST("9", ""));
    assert_told("begin restored ");
    assert_position("10"); /* W2 */
    assert_false(watch_live(watch));
}

static void a_probe_is_compared_with_what_was_held_on_sending(void **state) {
    (void)state;
    fake_end(go_live());
    fake_stream(stream("10"), "");
    struct fake_call *call = probe();
    fake_stream(stream("10"), EVENT("ADDED", "b", "20"));
    needed = 30;
    fake_reply(call, 200, LIST("10", ""));
    assert_trouble("live");
    assert_told("+b ");
}

static void two_seconds_behind_a_floor_reconnects_or_finds_it_foreign(void **state) {
    (void)state;
    struct fake_call *call = go_live();
    needed = 15;
    assert_int_equal(after(0), 2000);
    after(1999);
    assert_int_equal(fake_open_count(&fake), 1);
    after(1);
    fake_reply(probe(), 200, LIST("14", ""));
    assert_told("foreign ");
    assert_int_equal(call->state, FAKE_OPEN);
    assert_int_equal(after(0), 2000);
    after(2000);
    fake_reply(probe(), 200, LIST("15", ""));
    assert_told("");
    assert_int_equal(call->state, FAKE_CANCELLED);
    stream("10");
}

static void following_a_moving_floor_is_no_lag(void **state) {
    (void)state;
    struct fake_call *call = go_live();
    needed = 11;
    after(0);
    after(1500);
    fake_stream(call, EVENT("ADDED", "b", "11"));
    needed = 12;
    assert_int_equal(after(1000), 2000);
    assert_int_equal(fake_open_count(&fake), 1);
}

static void a_sink_that_refuses_gets_a_new_list(void **state) {
    (void)state;
    refuse_on = "b";
    fake_stream(go_live(), EVENT("ADDED", "b", "11"));
    assert_trouble("watch: no room");
    assert_position("10");
    back_off();
    fake_reply(list(), 200, LIST("11", OBJECT("b", "11") "," OBJECT("c", "3")));
    assert_trouble("list: no room");
    back_off();
    refuse_on = "end";
    fake_reply(list(), 200, LIST("11", ""));
    assert_told("+b begin +b begin end ");
    back_off();
    list();
}

static void any_callback_may_reset_the_watch(void **state) {
    (void)state;
    static const char *const cases[][2] = {{"begin", "begin "}, {"a", "begin +a "}, {"end", "begin +a +b end "}};
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        reset_on = cases[i][0];
        fake_reply(list(), 200, LIST("10", OBJECT("a", "7") "," OBJECT("b", "8")));
        assert_told(cases[i][1]);
        assert_position("0");
    }
    reset_on = "b";
    fake_stream(go_live(), EVENT("ADDED", "b", "11") EVENT("ADDED", "c", "12"));
    assert_told("+b ");
    assert_position("0");
    go_live();
    watch_relist(watch);
    assert_trouble("listing again");
    assert_position("10");
    assert_int_equal(fake_open_count(&fake), 0);
}

static void a_send_without_memory_is_tried_again(void **state) {
    (void)state;
    fake.refusals = 1;
    back_off();
    assert_trouble("list: out of memory");
    fake_reply(list(), 200, LIST("10", ""));
    fake.refusals = 1;
    back_off();
    assert_trouble("watch: out of memory");
    fake_stream(stream("10"), "");
    fake.refusals = 1;
    back_off();
    assert_trouble("probe: out of memory");
    probe();
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(is_live_only_after_the_list_the_200_and_the_probe, set_up, tear_down),
        cmocka_unit_test_setup_teardown(items_reach_the_sink_before_their_page_ends, set_up, tear_down),
        cmocka_unit_test_setup_teardown(continues_past_short_and_empty_pages, set_up, tear_down),
        cmocka_unit_test_setup_teardown(an_expired_token_starts_the_list_again, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_selector_is_escaped_on_every_request, set_up, tear_down),
        cmocka_unit_test_setup_teardown(events_and_bookmarks_move_the_position_forward, set_up, tear_down),
        cmocka_unit_test_setup_teardown(an_event_from_the_past_is_not_applied, set_up, tear_down),
        cmocka_unit_test_setup_teardown(gone_in_either_form_means_a_list, set_up, tear_down),
        cmocka_unit_test_setup_teardown(errors_and_bad_lines_resume_from_the_same_position, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_cut_line_is_a_failure_and_is_forgotten, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_deep_object_is_read_without_its_depths, set_up, tear_down),
        cmocka_unit_test_setup_teardown(an_unreadable_object_is_named_and_a_list_goes_past_its_event, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(a_malformed_list_never_ends, set_up, tear_down),
        cmocka_unit_test_setup_teardown(renewals_keep_it_live_even_if_their_probe_fails, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_renewal_that_takes_a_second_ends_liveness, set_up, tear_down),
        cmocka_unit_test_setup_teardown(streams_that_end_at_once_do_not_spin, set_up, tear_down),
        cmocka_unit_test_setup_teardown(the_watchdog_aborts_five_seconds_after_the_timeout, set_up, tear_down),
        cmocka_unit_test_setup_teardown(time_in_the_servers_queue_is_no_part_of_a_streams_timeout, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_list_goes_past_an_event_that_the_server_twice_fails_to_send, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(backoff_grows_and_obeys_retry_after_with_no_list, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_403_and_a_required_kinds_404_are_never_empty, set_up, tear_down),
        cmocka_unit_test_setup_teardown(an_absent_kind_covers_only_floors_read_before_its_list, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_deleted_crd_empties_the_kind, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_probe_from_before_the_position_resets_it, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_list_from_before_the_position_is_left_to_the_owner, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_probe_is_compared_with_what_was_held_on_sending, set_up, tear_down),
        cmocka_unit_test_setup_teardown(two_seconds_behind_a_floor_reconnects_or_finds_it_foreign, set_up, tear_down),
        cmocka_unit_test_setup_teardown(following_a_moving_floor_is_no_lag, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_sink_that_refuses_gets_a_new_list, set_up, tear_down),
        cmocka_unit_test_setup_teardown(any_callback_may_reset_the_watch, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_send_without_memory_is_tried_again, set_up, tear_down),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
