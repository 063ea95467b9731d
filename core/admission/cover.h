/* cover.h: proof that what a new launcher would share its charge with, its VMI's claims and other launchers, is there.
 * A deletion raises no floor, so the cache may show one whose room another replica has given away. If a consistent read
 * that was sent after a version of the ledger finds it unchanged, every writer up to that version has counted it. */
#pragma once

#include "admission/private.h"
#include "cluster/vmis.h"

/* Whether the proof holds for the ledger as it is now. If not, reads are under way: ask again in each step.
 * The facts must name a VMI. */
bool cover_is_confirmed(struct admission *admission, const struct tenant *tenant, const struct facts *launcher);
