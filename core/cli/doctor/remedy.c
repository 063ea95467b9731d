/* remedy.c: the commands that doctor prints. Each is whole, and is aimed at the cluster that doctor looked at.
 */
#include "cli/doctor/doctor.h"
#include "codec/fields.h"

const char *doctor_word(struct doctor *doctor, const char *text) {
    static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_./:@=";
    if (*text && !text[strspn(text, plain)])
        return text;
    struct buf inside = {0};
    for (; *text; text++)
        *text == '\'' ? buf_puts(&inside, "'\\''") : buf_putc(&inside, *text);
    const char *word = DOCTOR_TEXT(doctor, "'%s'", buf_text(&inside));
    doctor->source->arena.failed |= inside.failed;
    buf_free(&inside);
    return word;
}

static const char *option(struct doctor *doctor, const char *name, const char *value) {
    return value ? DOCTOR_TEXT(doctor, " --%s %s", name, doctor_word(doctor, value)) : "";
}

const char *doctor_program(struct doctor *doctor, const char *program) {
    const struct source *source = doctor->source;
    bool ours = str_starts(program, "bursar ");
    const char *line =
        DOCTOR_TEXT(doctor, "%s%s%s%s", program, option(doctor, "kubeconfig", source->kubeconfig.path),
                    option(doctor, str_eq(program, "helm") ? "kube-context" : "context", source->kubeconfig.context),
                    option(doctor, "operator-namespace", ours ? source->operator_namespace : NULL));
    for (size_t i = 0; ours && i < source->from.count; i++)
        line = DOCTOR_TEXT(doctor, "%s%s", line, option(doctor, "from", source->from.items[i]));
    return line;
}

const char *doctor_kubectl(struct doctor *doctor, const char *purpose, const char *arguments) {
    return DOCTOR_TEXT(doctor, "%s, run: %s -n %s %s", purpose, doctor_program(doctor, "kubectl"),
                       doctor_word(doctor, doctor->source->settings.namespace), arguments);
}

/* Helm 4 applies on the server, and then stops at a field that someone else has edited. Helm 3 lacks the flag for that.
 */
static bool helm_applies(const cJSON *object) {
    const cJSON *entry;
    cJSON_ArrayForEach (entry, json_list(object, "metadata.managedFields"))
        if (str_eq(json_text(entry, "manager"), "helm") && str_eq(json_text(entry, "operation"), "Apply"))
            return true;
    return false;
}

const char *doctor_upgrade(struct doctor *doctor, const char *value) {
    const struct source *source = doctor->source;
    const char *release = decode_annotation(source->settings_map, "meta.helm.sh/release-name");
    if (!release)
        return value ? DOCTOR_TEXT(doctor, "apply the chart again, with the value %s", value)
                     : "apply the chart again, as it was installed";
    /* A release does not record where its chart came from. The manual has it in ./chart. */
    return DOCTOR_TEXT(
        doctor, "with bursar's chart in ./chart, run: %s upgrade %s ./chart -n %s --reset-then-reuse-values%s%s",
        doctor_program(doctor, "helm"), doctor_word(doctor, release), doctor_word(doctor, source->settings.namespace),
        helm_applies(source->settings_map) ? " --force-conflicts" : "", option(doctor, "set", value));
}

const char *doctor_extend(struct doctor *doctor, const char *value, struct strings now, struct strings more) {
    struct buf text = {0};
    buf_printf(&text, "%s={", value);
    for (size_t i = 0; i < now.count + more.count; i++)
        buf_printf(&text, "%s%s", i ? "," : "", i < now.count ? now.items[i] : more.items[i - now.count]);
    const char *remedy = doctor_upgrade(doctor, DOCTOR_TEXT(doctor, "%s}", buf_text(&text)));
    doctor->source->arena.failed |= text.failed;
    buf_free(&text);
    return remedy;
}
