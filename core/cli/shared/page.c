#include "cli/shared/page.h"

#include <math.h>

#include "cli/shared/output.h"
#include "lua/embedded.h"

EMBED_FILE(page_head, "core/cli/shared/page.html");
const char *const PAGE_HEAD = page_head;

struct figure figure_of(double number, int decimals) {
    char plain[40];
    snprintf(plain, sizeof plain, "%.*f", decimals, number);
    return figure_of_digits(plain);
}

struct figure figure_of_digits(const char *plain) {
    struct figure figure = {""};
    char *next = figure.text;
    size_t whole = strcspn(plain, ".");
    for (size_t i = 0; plain[i]; i++) {
        if (i && i < whole && (whole - i) % 3 == 0)
            *next++ = ',';
        *next++ = plain[i];
    }
    return figure;
}

struct figure figure_brief(double number) {
    return figure_of(number, number >= 100 || number == round(number) ? 0 : number < 0.1 ? 3 : number < 1 ? 2 : 1);
}

void page_put(struct buf *out, const char *format, ...) {
    struct buf text = {0};
    va_list args;
    va_start(args, format);
    for (; *format; format++) {
        if (*format != '%') {
            buf_putc(out, *format);
            continue;
        }
        format++;
        buf_truncate(&text, 0);
        output_put_harmless(&text, va_arg(args, const char *));
        for (const char *c = buf_text(&text); *c; c++)
            if (strchr("&<>\"'", *c))
                buf_printf(out, "&#%d;", *c);
            else
                buf_putc(out, *c);
    }
    va_end(args);
    out->failed |= text.failed;
    buf_free(&text);
}

double page_plot_begin(struct buf *out, int width, double most, const char *label) {
    static const double steps[] = {1, 1.2, 1.6, 2, 3, 4, 5, 6, 8, 10};
    double unit = pow(10, floor(log10(fmax(most, 0.01)))), top = unit;
    for (size_t i = 0; i < ARRAY_LEN(steps) && top < most * (1 - 1e-9); i++)
        top = unit * steps[i];
    page_put(out, "</figcaption><div class=plot><div class=y><span>%s</span><span>%s</span><span>0</span></div>",
             figure_brief(top).text, figure_brief(top / 2).text);
    page_put(out, "<svg role=img aria-label=\"%s\" preserveAspectRatio=none ", label);
    buf_printf(out, "viewBox=\"0 0 %d %d\"><path class=grid d=\"M0 0H%dM0 %dH%dM0 %dH%d\"/>", width, PAGE_HEIGHT, width,
               PAGE_HEIGHT / 2, width, PAGE_HEIGHT, width);
    return top;
}

void page_plot_end(struct buf *out, const char *first, const char *last) {
    page_put(out, "</svg><div class=x><span>%s</span><span>%s</span></div></div></figure>\n", first, last);
}

double page_height_of(double value, double top) {
    return round(PAGE_HEIGHT * (1 - value / top));
}
