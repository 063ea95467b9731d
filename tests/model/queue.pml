/* How the queue releases a gang through the ledger, for Spin. tests/model/check runs it.
 *
 * One limit is shared by a gang of two, a third pod that replaces a member or comes on top, and two pods of a tenant
 * that does not wait. Every pod has one GPU.
 *
 * Replicas have no state here. Each write of the ledger is judged from a view of its own, which shows every pod at any
 * version that it has had since its floor. That covers any number of leaders, and any lag of their caches. The write is
 * one step with its judgement, which is what the compare-and-swap achieves.
 *
 * -DWITHOUT=NAME takes one safeguard away, and -DONLY=NAME leaves one check on. */

#define SIZE 2
#define MEMBERS 3
#define PODS 5
#define LIMIT 3
/* The first pod that does not wait has the name of member 0, and so is stored only once that is gone. */
#define NAMESAKE MEMBERS

/* A pod's versions, in order. One that does not wait goes from NEW, which is not stored, to ALONE. */
#define NEW 0
#define FENCED 1
#define WHOLE 2 /* It is released, and records the gang's room. */
#define ALONE 3 /* It records only its own price. */
#define GONE 4

#define HOLD 1          /* A release is stored as a hold first. */
#define ROOM_IN_HOLD 2  /* That hold has the gang's room. */
#define WHOLE_PRICE 3   /* The first member is judged for the whole room. */
#define ROOM_ON_EACH 4  /* Later members record the room too. */
#define PRECONDITION 5  /* The patch names the version that its hold names. */
#define FENCE 6         /* An old release is fenced, and does not expire. */
#define OPENING_FENCE 7 /* A lost ledger opens only once the waiting pods are fenced. */
#define FLOOR 8         /* A settled release raises the floor. */
#define READ 9          /* Over the limit, a covered member needs a consistent read. */
#define FRESH_READ 10   /* That read is sent after the ledger's present version. */
#define SAME_VERSION 11 /* It must find the member unchanged, and not only there. */
#define OWN_CHARGE 12   /* A pod does not share in a gang's room by having a member's name. */

#define L1 1
#define Q1 2
#define Q2 3
#define PROGRESS 4 /* Fails where a member is released on the strength of a read, which shows that this happens. */

#ifndef WITHOUT
#define WITHOUT 0
#endif
#define WITH(safeguard) (WITHOUT != safeguard)
#ifdef ONLY
#define CHECK(name, holds) assert(ONLY != name || (holds))
#else
#define CHECK(name, holds) assert(name == PROGRESS || (holds))
#endif

/* A set of writes to one pod has a bit for each base, NEW or FENCED, and each result, WHOLE or ALONE. */
#define WRITE(base, result) (1 << (2 * (base) + (result) - WHOLE))
#define ON(base) (WRITE(base, WHOLE) | WRITE(base, ALONE))
#define WITH_ROOM (WRITE(NEW, WHOLE) | WRITE(FENCED, WHOLE))
#define RUNS(version) ((version) == WHOLE || (version) == ALONE)
#define LARGER(a, b) ((a) > (b) -> (a) : (b))

typedef Pod {
  unsigned version : 3;
  unsigned past : 5;    /* The versions that a view may show. Raising the floor clears the older ones. */
  unsigned held : 4;    /* Writes that have a hold in the ledger. */
  unsigned allowed : 4  /* Writes that may reach etcd, however late. */
}
Pod pods[PODS];
bool sealed = true, was_lost, room_given_up;
bool room_was_read; /* A read has found a member that records the room. */

byte view[PODS]; /* All NEW between two steps. */
hidden byte p, members, others, room, alone, use, before, result, shared;

inline store(pod, next) {
  pods[pod].version = next;
  pods[pod].past = pods[pod].past | 1 << next;
  if
  :: WITH(PRECONDITION) || next > FENCED -> pods[pod].allowed = 0
  :: else
  fi;
  members = 0; others = 0; room = 0;
  for (p : 0 .. PODS - 1) {
    members = members + (p < MEMBERS && RUNS(pods[p].version));
    others = others + (p >= MEMBERS && RUNS(pods[p].version));
    room = room | pods[p].version == WHOLE
  }
  CHECK(L1, LARGER(members, room * SIZE) + others <= LIMIT);
  CHECK(Q2, !members || room_given_up || SIZE + others <= LIMIT)
}

inline commit(pod, next) {
  d_step {
    pods[pod].allowed & (WRITE(NEW, next) | WRITE(FENCED, next)) && (pod != NAMESAKE || pods[0].version == GONE);
    CHECK(Q1, !sealed || pods[pod].held & ON(pods[pod].version));
    store(pod, next)
  }
}

/* Use, as the view and the holds show it. */
inline count() {
  members = 0; others = 0; room = 0; alone = 0;
  for (p : 0 .. PODS - 1) {
    members = members + (p < MEMBERS && (RUNS(view[p]) || pods[p].held));
    others = others + (p >= MEMBERS && (RUNS(view[p]) || pods[p].held));
    room = room | (view[p] == WHOLE || WITH(ROOM_IN_HOLD) && pods[p].held & WITH_ROOM);
    alone = alone | (p < MEMBERS && view[p] == ALONE)
  }
  use = LARGER(members, room * SIZE) + others - (!WITH(OWN_CHARGE) && RUNS(view[0]) && pods[NAMESAKE].held)
}

/* Any later version decides a hold. A deletion raises no floor. */
inline drop_decided_holds() {
  for (p : 0 .. PODS - 1) {
    before = pods[p].held;
    pods[p].held = pods[p].held & (view[p] == NEW -> 15 : (view[p] == FENCED -> ON(FENCED) : 0));
    if
    :: WITH(FLOOR) && pods[p].held != before && view[p] != GONE -> pods[p].past = pods[p].past >> view[p] << view[p]
    :: else
    fi
  }
  room_was_read = room_was_read && !WITH(FRESH_READ)
}

inline judge(pod) {
  shared = room_was_read;
  drop_decided_holds();
  count();
  before = use;
  /* A hold in this version of the ledger proves the room as well as a read does. */
  for (p : 0 .. MEMBERS - 1) { shared = shared | ((pods[p].held & WITH_ROOM) != 0) << 1 }
  result = (pod >= MEMBERS || alone && !room || room && !WITH(ROOM_ON_EACH) -> ALONE : WHOLE);
  if
  :: view[pod] <= FENCED && !(pods[pod].held & ON(view[pod])) ->
     pods[pod].held = pods[pod].held | WRITE(view[pod], result);
     count();
     use = (!WITH(WHOLE_PRICE) -> members + others : use);
     use = (!WITH(ROOM_IN_HOLD) && result == WHOLE -> LARGER(members, SIZE) + others : use);
     if
     :: use <= LIMIT || pod < MEMBERS && use == before && (shared || !WITH(READ)) ->
        CHECK(PROGRESS, use <= LIMIT || shared != 1);
        if
        :: pods[pod].version == view[pod] || !WITH(PRECONDITION) && pods[pod].version == FENCED ->
           pods[pod].allowed = pods[pod].allowed | WRITE(view[pod], result)
        :: else
        fi;
        pods[pod].held = (pod < MEMBERS && !WITH(HOLD) -> 0 : pods[pod].held)
     :: else -> pods[pod].held = pods[pod].held & ~ON(view[pod])
     fi
  :: else
  fi;
  for (p : 0 .. PODS - 1) { view[p] = NEW }
  skip
}

#define MAY_SHOW(pod, version) (pods[pod].past >> version & 1) -> view[pod] = version
inline look_at(pod) {
  if
  :: MAY_SHOW(pod, NEW)
  :: MAY_SHOW(pod, FENCED)
  :: MAY_SHOW(pod, WHOLE)
  :: MAY_SHOW(pod, ALONE)
  :: MAY_SHOW(pod, GONE)
  fi
}

inline member(pod) {
  if
  :: commit(pod, WHOLE)
  :: commit(pod, ALONE)
  :: d_step { pod == 1 && pods[pod].version == NEW; store(pod, FENCED) } /* Or its tenant edits it. */
  :: d_step { pods[pod].version == WHOLE; room_given_up = true; store(pod, ALONE) }
  :: d_step { pod != 2 && RUNS(pods[pod].version); store(pod, GONE) }
  :: d_step { pods[pod].version == WHOLE || !WITH(SAME_VERSION) && pods[pod].version == ALONE; room_was_read = true }
  :: d_step { !WITH(FENCE) && pods[pod].held && pods[pod].version <= FENCED; pods[pod].held = 0 }
  fi
}

/* Only the waiting pods that can be fenced here, and those with no release under way, let a lost ledger open. */
inline lose_or_open_ledger() {
  if
  :: d_step {
       !was_lost; was_lost = true; sealed = false; room_was_read = false;
       for (p : 0 .. PODS - 1) { pods[p].held = 0 }
       skip
     }
  :: d_step {
       !sealed && !pods[3].allowed && !pods[4].allowed &&
       (!WITH(OPENING_FENCE) || !pods[0].allowed && !pods[1].allowed && !pods[2].allowed);
       sealed = true; room_was_read = false;
       for (p : 0 .. PODS - 1) { pods[p].past = 1 << pods[p].version }
       skip
     }
  fi
}

active proctype cluster() {
  d_step { for (p : 0 .. PODS - 1) { pods[p].past = 1 << NEW } skip }
end:
  do
  :: atomic {
       sealed; look_at(0); look_at(1); look_at(2); look_at(3); look_at(4);
       if
       :: d_step { judge(0) }
       :: d_step { judge(1) }
       :: d_step { judge(2) }
       :: d_step { judge(3) }
       :: d_step { judge(4) }
       fi
     }
  :: member(0)
  :: member(1)
  :: member(2)
  :: commit(3, ALONE)
  :: commit(4, ALONE)
  :: lose_or_open_ledger()
  od
}
