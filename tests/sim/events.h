/* events.h: what a run counts. Each schedule enables some of the faults, and a run in which one of these never happens
 * has not tested what it claims to. */
#pragma once

#define FAULTS(X)                                                    \
    X(WATCH_DELAYED, "a watch is delayed")                           \
    X(WATCH_CUT, "a watch is cut in mid-line")                       \
    X(WATCH_DEAD, "a watch is silently dead")                        \
    X(COMPACTION, "etcd is compacted")                               \
    X(NO_BOOKMARK, "a bookmark does not come")                       \
    X(TOKEN_EXPIRED, "a continue token has expired")                 \
    X(STATUS_401, "a call gets 401")                                 \
    X(STATUS_429, "a call gets 429")                                 \
    X(STATUS_5XX, "a call gets 5xx")                                 \
    X(CALL_SLOW, "a call is slow")                                   \
    X(WRITE_LOST, "a ledger write is lost")                          \
    X(REPLY_LOST, "a ledger write is applied and its reply lost")    \
    X(WRITE_LATE, "a ledger write is applied late")                  \
    X(BIND_LATE, "a bind or a release is applied late")              \
    X(YES_UNUSED, "a yes is never stored")                           \
    X(YES_SLOW, "a yes is stored late")                              \
    X(YES_AT_34_S, "a yes is stored at 34 s")                        \
    X(ETCD_PAUSE, "etcd pauses")                                     \
    X(REVIEW_REPEATED, "a review is repeated")                       \
    X(CRASH, "a replica crashes")                                    \
    X(PAUSE, "a replica pauses")                                     \
    X(TWO_BINDERS, "two leaders run at once")                        \
    X(CONFIG_CHANGE, "the config changes")                           \
    X(NODE_LOST, "a node goes or returns")                           \
    X(FLOOD, "long holds flood the ledger")                          \
    X(LEDGER_DELETED, "the ledger is deleted")                       \
    X(LEDGER_EDITED, "the ledger is edited")                         \
    X(LEDGER_COPIED, "the ledger is copied")                         \
    X(LEDGER_FOREIGN, "the ledger gets another cluster's floor")     \
    X(RESTORE, "etcd is restored")                                   \
    X(RESTORE_BUMPED, "etcd is restored with its revision bumped")   \
    X(MUTATION_SKIPPED, "a mutating webhook fails open")             \
    X(TAMPERING, "a tenant tampers with what waits")                 \
    X(STALE_LEADER, "a replica leads that has missed a gang's end")  \
    X(WHEN_FULL_CHANGE, "a budget switches between Wait and Refuse") \
    X(SHIELDED, "a disruption budget refuses an eviction")           \
    X(STALE_LABEL, "a replica judges that has missed a pod's label")

#define OUTCOMES(X)                                                \
    X(POD_ADMITTED, "a pod is admitted")                           \
    X(GATE_LIFTED, "a gated pod's update is admitted")             \
    X(LAUNCHER_ADMITTED, "a launcher is admitted")                 \
    X(LAUNCHER_RELEASED, "the binder releases a launcher")         \
    X(DRA_ADMITTED, "a ResourceClaim is admitted")                 \
    X(DRY_RUN, "a dry run is admitted")                            \
    X(REFUSED, "a review is refused")                              \
    X(BUSY, "a review is answered busy")                           \
    X(FULL, "a review finds the ledger full")                      \
    X(ALREADY_EXISTS, "a create meets AlreadyExists")              \
    X(RECREATED, "a name is deleted and created again")            \
    X(RACE_LOST, "an update loses its race")                       \
    X(PAST_34_S, "a paused etcd commits after 34 s")               \
    X(CLAIM_BOUND, "a claim is bound")                             \
    X(CLAIM_MOVED, "a claim is moved")                             \
    X(BIND_DEFEATED, "a bind or a release loses its race")         \
    X(FENCED, "a claim is fenced")                                 \
    X(SHARED, "a VM's claims and launchers share a charge")        \
    X(POD_GATED, "a pod is gated")                                 \
    X(POD_RELEASED, "a pod is released")                           \
    X(POD_FENCED, "a pod is fenced")                               \
    X(POD_FAILED, "a gated pod is set to Failed")                  \
    X(MEMBER_RELEASED, "a gang's member is released")              \
    X(MEMBER_REPLACED, "a replacement takes a member's room")      \
    X(ROOM_GIVEN_UP, "a gang's room is given up")                  \
    X(CLAIM_PAID, "a claim that waited with its pod is allocated") \
    X(TURN_TAKEN, "one of several tenants has its turn")           \
    X(ROOM_KEPT, "a pod is refused kept room")                     \
    X(QUEUE_REBUILT, "new replicas rebuild a queue")               \
    X(MADE_FIRM, "a running pod is made firm")                     \
    X(EVICTED, "a pod is evicted")                                 \
    X(DELETED_LATE, "a pod is deleted at the deadline")            \
    X(UNSCHEDULABLE, "a pod finds no node")                        \
    X(TAKEN_BACK, "a job that arrives at rest takes room back")    \
    X(BATCH, "one write stores several holds")                     \
    X(CONFLICT, "a ledger write meets a conflict")                 \
    X(TIDY, "a write only drops holds")                            \
    X(BARRIER, "a write only raises floors")                       \
    X(EXPIRY_READ, "a hold's object is read")                      \
    X(CONFIG_IN_FLIGHT, "the config changes with holds in flight") \
    X(AT_LIMIT, "a hold takes use exactly to a limit")             \
    X(AT_PERSONAL_LIMIT, "a hold takes a person to their limit")   \
    X(WATCH_GONE, "a watch gets 410")                              \
    X(FIRST_INSTALL, "a first ledger is sealed")                   \
    X(REOPENED, "a lost ledger is sealed again")                   \
    X(WIPED, "a foreign ledger is emptied")                        \
    X(CONTEST, "two replicas write without a break")               \
    X(RECOUNT, "a replica's sums are recounted")                   \
    X(RECOVERED, "the cluster recovers")

#define EVENT_NAME(name, text) EVENT_##name,
enum event { FAULTS(EVENT_NAME) OUTCOMES(EVENT_NAME) EVENT_COUNT };
enum {
    FIRST_QUEUE_FAULT = EVENT_MUTATION_SKIPPED,
    FIRST_LENDING_FAULT = EVENT_SHIELDED,
    FAULT_COUNT = EVENT_POD_ADMITTED
};

extern const char *const event_texts[EVENT_COUNT];
