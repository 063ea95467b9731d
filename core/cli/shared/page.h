/* page.h: what the commands' HTML pages share. A chart is an SVG that stretches to its box, PAGE_HEIGHT high, with its
 * labels in HTML beside it, so that they keep their size on any screen. */
#pragma once

#include "base/buf.h"

enum { PAGE_HEIGHT = 1000, PAGE_COLOURS = 8 }; /* The classes k0 to k7, of which the last is grey. */

extern const char *const PAGE_HEAD; /* All that comes before the title. */

/* For people: with `decimals` places and a comma between thousands. Use within one expression. */
struct figure {
    char text[64];
};
struct figure figure_of(double number, int decimals);
struct figure figure_of_digits(const char *plain); /* Of at most 48 characters. */
struct figure figure_brief(double number);         /* With fewer places, the larger it is. */

/* A format whose only conversion is %s, for texts that stay text. */
void page_put(struct buf *out, const char *format, ...) PRINTF_LIKE(2);

/* Ends a figure's caption and starts its chart. Returns the round number at the top of the axis. */
double page_plot_begin(struct buf *out, int width, double most, const char *label);
void page_plot_end(struct buf *out, const char *first, const char *last); /* Ends the figure too. */
double page_height_of(double value, double top);
