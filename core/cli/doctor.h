/* doctor.h: what the two halves of `bursar doctor` share. */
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

/* `remedy` may be NULL. */
void doctor_tell(struct doctor *doctor, enum result result, const char *remedy, const char *format, ...) PRINTF_LIKE(4);

/* The CRDs, webhooks, certificate, replicas, Lease and ledger. From files, only what is in them. */
void doctor_check_install(struct doctor *doctor);
