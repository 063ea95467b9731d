/* doctor.h: what the files of `bursar doctor` share. */
#pragma once

#include "cli/shared/output.h"
#include "cli/shared/source.h"

struct doctor {
    struct source *source;
    struct table results;
    size_t problems;
    const char *check; /* The one under way. */
};

enum result { RESULT_OK, RESULT_NOTE, RESULT_SKIPPED, RESULT_PROBLEM };

/* `remedy` may be NULL. The rest are printf's arguments. */
#define doctor_tell(doctor, result, remedy, ...) doctor_add(doctor, result, remedy, DOCTOR_TEXT(doctor, __VA_ARGS__))
void doctor_add(struct doctor *doctor, enum result result, const char *remedy, const char *message);

/* Texts for remedies, which live in the source's arena. A command is the end of its remedy, after "run: ". */
#define DOCTOR_TEXT(doctor, ...) str_or(arena_printf(&(doctor)->source->arena, __VA_ARGS__), "")
const char *doctor_word(struct doctor *doctor, const char *text); /* Quoted for a shell, if it needs that. */
/* "kubectl", "helm" or "bursar COMMAND", with the flags that lead it to the same cluster. */
const char *doctor_program(struct doctor *doctor, const char *program);
const char *doctor_kubectl(struct doctor *doctor, const char *purpose, const char *arguments); /* In our namespace. */
const char *doctor_upgrade(struct doctor *doctor, const char *value); /* With one NAME=VALUE of the chart, or NULL. */
/* An upgrade that adds to a list among the chart's values. Helm replaces a list whole, so `more` must have all that any
 * remedy adds, or one would undo another. */
const char *doctor_extend(struct doctor *doctor, const char *value, struct strings now, struct strings more);

/* The CRDs, webhooks, certificate, replicas, Lease and ledger. From files, only what is in them. */
void doctor_check_install(struct doctor *doctor);

/* These need a cluster. The first is for when no replica leads. */
void doctor_check_gated_pods(struct doctor *doctor);
void doctor_check_queue_rights(struct doctor *doctor);
