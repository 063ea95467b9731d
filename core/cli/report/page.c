/* page.c: `bursar report -o html`. A chart is a unit wide for each day. */
#include <math.h>
#include <stdlib.h>

#include "cli/report/costs.h"
#include "cli/shared/output.h"
#include "cluster/prices.h"
#include "explain/usage.h"

/* Only the table grows with the number of tenants. */
enum { CARDS_OPEN = 6, CARDS_MOST = 48 };

struct page {
    struct sums *sums;
    struct buf *out;
    int days;
    double *hours; /* How long each day has lasted: 23 or 25 at a change of the clocks, less today, 0 after it. */
    double *values, *floor;
};

/* A chart that may be drawn, and its rank. */
struct card {
    const struct report_account *account;
    const struct report_limit *limit;
    double peak, rank;
    size_t order;
};

static double hours_of(const struct page *page, const struct report_account *account, const char *key, int32_t day) {
    return use_in_hours(sums_use(page->sums, account, key, day));
}

static double average(const struct page *page, const struct report_account *account, const char *key, int i) {
    return page->hours[i] > 0 ? hours_of(page, account, key, page->sums->first + i) / page->hours[i] : 0;
}

/* The keys that are shown come first, and are the ones with a colour of their own. */
static size_t shown_count(const struct sums *sums) {
    size_t count = 0;
    while (count < sums->key_count && sums->keys[count]->type == sums->shown)
        count++;
    return count;
}

static int colour_of(const struct sums *sums, const char *key) {
    for (size_t i = 0; i < shown_count(sums); i++)
        if (str_eq(sums->keys[i]->id.name, key))
            return (int)(i % (PAGE_COLOURS - 1));
    return PAGE_COLOURS - 1;
}

static double shown_hours(const struct page *page, const struct report_account *account, int32_t day) {
    double hours = 0;
    for (size_t i = 0; i < shown_count(page->sums); i++)
        hours += hours_of(page, account, page->sums->keys[i]->id.name, day);
    return hours;
}

/* `total`, which a cluster without classes does not have. */
static double whole_hours(const struct page *page, const struct report_account *account) {
    return page->sums->shown == KEY_CLASS ? hours_of(page, account, KEY_TOTAL_NAME, WHOLE_PERIOD)
                                          : shown_hours(page, account, WHOLE_PERIOD);
}

/* The part of that which was preemptible. */
static double preemptible_hours(const struct sums *sums, const struct report_account *account) {
    double hours = 0;
    for (size_t i = 0; i < sums->key_count; i++)
        if (sums->keys[i]->type == (sums->shown == KEY_CLASS ? KEY_TOTAL : KEY_RESOURCE))
            hours += use_in_hours(sums_preemptible_use(sums, account, sums->keys[i]->id.name, WHOLE_PERIOD));
    return hours;
}

static void plot_end(struct page *page) {
    page_plot_end(page->out, day_format(page->sums->first).text, day_format(page->sums->last).text);
}

/* Draws page->values on top of page->floor, and raises that. */
static void plot_bars(struct page *page, const char *key, double top) {
    buf_printf(page->out, "<path class=k%d d=\"", colour_of(page->sums, key));
    bool gaps = page->days <= 100;
    for (int i = 0; i < page->days; i++) {
        double from = page_height_of(page->floor[i], top), to = page_height_of(page->floor[i] += page->values[i], top);
        if (to < from)
            buf_printf(page->out, gaps ? "M%d.1 %.0fV%.0fh.8V%.0fz" : "M%d %.0fV%.0fh1V%.0fz", i, from, to, from);
    }
    buf_puts(page->out, "\"/>");
}

static void write_stack(struct page *page, const struct report_account *account, bool tips) {
    const struct sums *sums = page->sums;
    double most = 0;
    for (int i = 0; i < page->days; i++) {
        page->floor[i] = 0;
        if (page->hours[i] > 0)
            most = fmax(most, shown_hours(page, account, sums->first + i) / page->hours[i]);
    }
    double top = page_plot_begin(page->out, page->days, most, "Average units in use on each day");
    for (size_t k = 0; k < shown_count(sums); k++) {
        for (int i = 0; i < page->days; i++)
            page->values[i] = average(page, account, sums->keys[k]->id.name, i);
        plot_bars(page, sums->keys[k]->id.name, top);
    }
    for (int i = 0; tips && i < page->days && page->hours[i] > 0; i++) {
        buf_printf(page->out, "<rect x=%d width=1 height=%d><title>%s", i, PAGE_HEIGHT,
                   day_format(sums->first + i).text);
        for (size_t k = 0; k < shown_count(sums); k++)
            page_put(page->out, "\n%s: %s", sums->keys[k]->id.name,
                     figure_brief(average(page, account, sums->keys[k]->id.name, i)).text);
        page_put(page->out, "</title></rect>");
    }
    plot_end(page);
}

/* Fills page->values with what the limit bounds at the end of each day, and returns the highest. */
static double measure(struct page *page, const struct report_limit *limit) {
    int32_t first = page->sums->first;
    double spent = 0, peak = 0;
    int64_t start = limit->of_hours ? min64(first, period_first_day(limit->period, first)) : first;
    for (int32_t day = (int32_t)max64(start, first - DAYS_BEFORE); day <= page->sums->last; day++) {
        if (limit->of_hours && period_first_day(limit->period, day) == day)
            spent = 0;
        if (day < first || period_has_day(limit->period, day))
            spent += hours_of(page, limit->account, limit->key, day);
        if (day < first)
            continue;
        int i = day - first;
        page->values[i] = limit->of_hours ? spent : average(page, limit->account, limit->key, i);
        peak = fmax(peak, page->values[i]);
    }
    return peak;
}

/* An area that rises through each period, and starts again with the next. */
static void plot_spending(struct page *page, const struct report_limit *limit, double top) {
    int32_t first = page->sums->first;
    double before = fmax(0, page->values[0] - hours_of(page, limit->account, limit->key, first));
    buf_printf(page->out, "<path class=\"spent k%d\" d=\"M0 %dV%.0f", colour_of(page->sums, limit->key), PAGE_HEIGHT,
               page_height_of(before, top));
    for (int i = 0; i < page->days && page->hours[i] > 0; i++) {
        if (i && period_first_day(limit->period, first + i) == first + i)
            buf_printf(page->out, "V%d", PAGE_HEIGHT);
        buf_printf(page->out, "L%d %.0f", i + 1, page_height_of(page->values[i], top));
    }
    buf_printf(page->out, "V%d\"/>", PAGE_HEIGHT);
}

static void write_budget(struct page *page, const struct card *card) {
    static const char *const EACH[PERIOD_COUNT] = {"a day", "a week", "a month", "a quarter", "a year"};
    const struct report_limit *limit = card->limit;
    page_put(page->out, "<figure class=budget><figcaption>");
    if (limit->limit > 0)
        page_put(page->out, "<em class=\"%s\">%s&#37;</em>",
                 card->rank >= 1     ? "over"
                 : card->rank >= 0.8 ? "near"
                                     : "",
                 figure_of(floor(card->rank * 100 + 1e-6), 0).text);
    page_put(page->out, "<b>%s</b> %s<small>", card->account->id.name, limit->key);
    bool money = str_starts(limit->key, SPEND_PREFIX);
    if (limit->of_hours)
        page_put(page->out, "%s of %s %s %s", figure_brief(card->peak).text, figure_brief(limit->limit).text,
                 money ? str_or(prices_currency(page->sums->cluster), "spent") : "hours",
                 period_has_dates(limit->period) ? "between two dates" : EACH[limit->period]);
    else
        page_put(page->out, "%s of %s units on the busiest day", figure_brief(card->peak).text,
                 figure_brief(limit->limit).text);
    page_put(page->out, "</small>");
    double top = page_plot_begin(page->out, page->days, fmax(measure(page, limit), limit->limit),
                                 money             ? "Money spent, against the limit"
                                 : limit->of_hours ? "Hours spent, against the limit"
                                                   : "Average units in use, against the limit");
    memset(page->floor, 0, (size_t)page->days * sizeof *page->floor);
    if (limit->of_hours)
        plot_spending(page, limit, top);
    else
        plot_bars(page, limit->key, top);
    buf_printf(page->out, "<path class=limit d=\"M0 %.0fH%d\"/>", page_height_of(limit->limit, top), page->days);
    plot_end(page);
}

static void write_tenant(struct page *page, const struct card *card) {
    page_put(page->out, "<figure class=tenant><figcaption><em>%s h</em><b>%s</b>", figure_brief(card->rank).text,
             card->account->id.name);
    if (card->account->parent)
        page_put(page->out, " <span class=in>in %s</span>", card->account->parent->id.name);
    write_stack(page, card->account, false);
}

static int by_rank(const void *a, const void *b) {
    const struct card *x = a, *y = b;
    return x->rank != y->rank ? (x->rank < y->rank ? 1 : -1) : x->order < y->order ? -1 : 1;
}

static void write_cards(struct page *page, struct card *cards, size_t count) {
    size_t drawn = count < CARDS_MOST ? count : CARDS_MOST;
    size_t open = count > 2 * CARDS_OPEN ? CARDS_OPEN : count;
    qsort(cards, count, sizeof *cards, by_rank);
    page_put(page->out, "<div class=cards>\n");
    for (size_t i = 0; i < drawn; i++) {
        if (i == open)
            buf_printf(page->out, "</div><details><summary>%zu more</summary><div class=cards>\n", drawn - i);
        (cards[i].limit ? write_budget : write_tenant)(page, &cards[i]);
    }
    page_put(page->out, "</div>");
    if (count > drawn)
        page_put(
            page->out,
            "<p>%s more are not drawn: <code>bursar report TENANT -o html</code> gives a page for one subtree.</p>",
            figure_of((double)(count - drawn), 0).text);
    if (drawn > open)
        page_put(page->out, "</details>\n");
}

static void write_budgets(struct page *page, struct card *cards) {
    size_t count = 0;
    for (size_t i = 0; i < page->sums->limit_count; i++) {
        const struct report_limit *limit = &page->sums->limits[i];
        double peak = measure(page, limit);
        if (peak > 0)
            cards[count++] =
                (struct card){limit->account, limit, peak, limit->limit > 0 ? peak / limit->limit : INFINITY, i};
    }
    if (!count)
        return;
    page_put(page->out,
             "<h2>Against budget</h2><p>The fullest first. Dashes mark today's limit. Areas are hours or money spent, "
             "captioned with the fullest period; bars are average units in use.</p>");
    write_cards(page, cards, count);
}

static void write_row(struct page *page, const struct report_account *account) {
    const struct sums *sums = page->sums;
    buf_printf(page->out, "<tr><th scope=row");
    if (account->depth)
        buf_printf(page->out, " style=--depth:%d", account->depth);
    page_put(page->out, ">%s", str_or(account->id.name, "All"));
    page_put(page->out, "<td>%s", figure_of_hours(whole_hours(page, account)).text);
    if (sums->has_preemptible)
        page_put(page->out, "<td>%s", figure_of_hours(preemptible_hours(sums, account)).text);
    for (enum cost_kind kind = 0; kind < costs_shown(sums, false); kind++)
        page_put(page->out, "<td>%s",
                 kind == COST_OWN && !account->id.name
                     ? "–"
                     : figure_of_cost(costs_get(sums, account, kind, NULL, WHOLE_PERIOD)).text);
    for (size_t i = 0; i < shown_count(sums); i++) {
        double hours = hours_of(page, account, sums->keys[i]->id.name, WHOLE_PERIOD);
        page_put(page->out, "<td>%s", hours > 0 ? figure_of_hours(hours).text : "–");
    }
    page_put(page->out, "<td class=share><div>");
    for (size_t i = 0; i < shown_count(sums); i++) {
        const char *key = sums->keys[i]->id.name;
        double share = hours_of(page, account, key, WHOLE_PERIOD) / shown_hours(page, &sums->everyone, WHOLE_PERIOD);
        if (share >= 0.0005)
            buf_printf(page->out, "<i class=k%d style=width:%.1f%%></i>", colour_of(sums, key), share * 100);
    }
    page_put(page->out, "</div>\n");
}

static void write_table(struct page *page) {
    const struct sums *sums = page->sums;
    page_put(page->out,
             "<h2>Hours by tenant</h2><p>A tenant's hours include its descendants'. The total counts each class by its "
             "weight.</p><div class=sheet tabindex=0><table><thead><tr><th>Tenant<th>Total");
    if (sums->has_preemptible)
        page_put(page->out, "<th>Of which preemptible");
    if (sums->priced)
        page_put(page->out, "<th>Cost %s<th>Own cost", str_or(sums->currency, ""));
    if (sums->seconds_left)
        page_put(page->out, "<th>Forecast");
    for (size_t i = 0; i < shown_count(sums); i++)
        page_put(page->out, "<th>%s", sums->keys[i]->id.name);
    page_put(page->out, "<th class=share>Share<tbody>\n");
    for (size_t i = 0; i < sums->account_count; i++)
        write_row(page, sums->accounts[i]);
    if (!sums->root) {
        page_put(page->out, "<tfoot>");
        write_row(page, &sums->everyone);
    }
    page_put(page->out, "</table></div>\n");
}

static void write_summary(struct page *page) {
    const struct sums *sums = page->sums;
    double hours = whole_hours(page, &sums->everyone), elapsed = 0;
    for (int i = 0; i < page->days; i++)
        elapsed += page->hours[i];
    page_put(page->out,
             "<dl><div><dt>GPU-hours<dd>%s</div><div><dt>Average in use<dd>%s</div><div><dt>Tenants<dd>%s</div>",
             figure_brief(hours).text, figure_brief(elapsed > 0 ? hours / elapsed : 0).text,
             figure_brief((double)sums->tenant_count).text);
    if (sums->has_preemptible)
        page_put(page->out, "<div><dt>Preemptible hours<dd>%s</div>",
                 figure_brief(preemptible_hours(sums, &sums->everyone)).text);
    if (sums->priced)
        page_put(page->out, "<div><dt>Cost %s<dd>%s</div>", str_or(sums->currency, ""),
                 figure_of_cost(costs_get(sums, &sums->everyone, COST_SUBTREE, NULL, WHOLE_PERIOD)).text);
    if (sums->seconds_left)
        page_put(page->out, "<div><dt>Forecast<dd>%s</div>",
                 figure_of_cost(costs_get(sums, &sums->everyone, COST_FORECAST, NULL, WHOLE_PERIOD)).text);
    page_put(page->out, "</dl>\n<figure id=all><figcaption><b>Average units in use on each day</b><div class=legend>");
    for (size_t i = 0; i < shown_count(sums); i++) {
        buf_printf(page->out, "<span class=k%d>", colour_of(sums, sums->keys[i]->id.name));
        page_put(page->out, "%s</span>", sums->keys[i]->id.name);
    }
    page_put(page->out, "</div>");
    write_stack(page, &sums->everyone, true);
}

/* Those that hold on any of the report's days. */
static void write_prices(struct page *page, const struct price_list *list) {
    const struct dated_price *first = price_on(list, page->sums->first), *last = price_on(list, page->sums->last);
    const struct dated_price *start = first ? first : list->items;
    for (const struct dated_price *price = start; price <= last; price++) {
        page_put(page->out, "%s%s", price == start ? "" : " and ", money_format(price->per_hour).text);
        if (price->preemptible_per_hour != price->per_hour)
            page_put(page->out, " (%s if preemptible)", money_format(price->preemptible_per_hour).text);
        if (price != first)
            page_put(page->out, " from %s", day_format(price->from).text);
    }
}

static void write_footer(struct page *page) {
    const struct sums *sums = page->sums;
    page_put(page->out, "<footer>");
    if (sums->priced) {
        page_put(page->out, "<p>Prices for an hour%s%s:", sums->currency ? ", in " : "", str_or(sums->currency, ""));
        const char *separator = "";
        for (size_t i = 0; i < sums->key_count; i++) {
            const struct report_key *key = sums->keys[i];
            if (!key->prices && key->type != KEY_CLASS && !key->classless)
                continue;
            page_put(page->out, "%s %s ", separator, key->id.name);
            if (key->prices)
                write_prices(page, key->prices);
            else
                page_put(page->out, "none");
            separator = ",";
        }
        page_put(page->out, ".</p>");
    }
    page_put(page->out, "<p>Made by bursar " BURSAR_VERSION ", as of %s.</p></footer>\n",
             timestamp_format(sums->now_ms).text);
}

void report_page_write(struct sums *sums, struct buf *out) {
    struct page *page = &(struct page){.sums = sums, .out = out, .days = sums->last - sums->first + 1};
    page->hours = ARENA_NEW(&sums->arena, double, 3 * (size_t)page->days);
    struct card *cards = ARENA_NEW(&sums->arena, struct card, sums->account_count + sums->limit_count);
    if (!page->hours || !cards)
        return;
    page->values = page->hours + page->days;
    page->floor = page->values + page->days;
    for (int i = 0; i < page->days; i++) {
        int64_t until = min64(day_start(sums->zone, sums->first + i + 1), sums->now_ms / SECOND_MS);
        page->hours[i] = (double)max64(until - day_start(sums->zone, sums->first + i), 0) / HOUR_S;
    }
    const char *title = str_or(sums->title, "GPU-hours"), *of = sums->root ? ": " : "", *root = str_or(sums->root, "");
    buf_puts(out, PAGE_HEAD);
    page_put(page->out, "<title>%s%s%s</title>\n<h1>%s%s%s</h1>", title, of, root, title, of, root);
    page_put(page->out, "<p>%s to %s, %s</p>\n", day_format(sums->first).text, day_format(sums->last).text, sums->zone);
    for (size_t i = 0; i < sums->gaps.count; i++)
        page_put(page->out, "<p class=over><b>Incomplete:</b> %s.</p>\n", sums->gaps.items[i]);
    if (sums->account_count) {
        write_summary(page);
        write_budgets(page, cards);
        for (size_t i = 0; i < sums->account_count; i++)
            cards[i] =
                (struct card){.account = sums->accounts[i], .rank = whole_hours(page, sums->accounts[i]), .order = i};
        page_put(page->out,
                 "<h2>Use by tenant</h2><p>The largest first: average units in use, each on its own scale.</p>");
        write_cards(page, cards, sums->account_count);
        write_table(page);
    } else {
        page_put(page->out, "<p>No GPU was used in this period.</p>");
    }
    write_footer(page);
}
