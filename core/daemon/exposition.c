#include "daemon/exposition.h"

void page_family(struct page *page, const char *name, const char *type, const char *help) {
    page->name = name;
    page->series = page->label_bytes = 0;
    buf_printf(page->out, "# HELP bursar_%s %s\n# TYPE bursar_%s %s\n", name, help, name, type);
}

void page_sample(struct page *page, const char *const *labels, const char *value) {
    for (size_t i = 0; labels[i]; i += 2)
        page->label_bytes += strlen(labels[i + 1]);
    if (++page->series > FAMILY_MAX_SERIES || page->label_bytes > FAMILY_MAX_LABEL_BYTES) {
        page->dropped++;
        return;
    }
    buf_printf(page->out, "bursar_%s", page->name);
    for (size_t i = 0; labels[i]; i += 2) {
        buf_printf(page->out, "%c%s=\"", i ? ',' : '{', labels[i]);
        for (const char *at = labels[i + 1]; *at; at++) {
            if (strchr("\\\"\n", *at))
                buf_putc(page->out, '\\');
            buf_putc(page->out, (char)(*at == '\n' ? 'n' : *at));
        }
        buf_puts(page->out, labels[i + 2] ? "\"" : "\"}");
    }
    buf_printf(page->out, " %s\n", value);
}
