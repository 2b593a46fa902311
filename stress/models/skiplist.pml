/* SPDX-License-Identifier: Apache-2.0 */
/*
 * src/table/skiplist.c with two levels. Three threads each insert a range and remove it again. One
 * that finds a dead node in its way removes that too, as table_unlink() does.
 *
 * Each atomic sequence is one atomic access. Nodes are never reused, which is what RCU promises a reader.
 * The ranges are [0,2), [SECOND,SECOND+2) and [2,4).
 *
 * HOLDS: -DSECOND=0
 * HOLDS: -DSECOND=1
 * FAILS overlap: -DSECOND=1 -DBUG=CHECK_ONCE
 * FAILS lost_node|still_linked: -DSECOND=0 -DBUG=NO_MARK
 * FAILS still_linked: -DSECOND=0 -DBUG=EQUAL_KEYS
 * FAILS still_linked: -DSECOND=0 -DBUG=NO_SEARCH
 */
#define CHECK_ONCE	1	/* after a failed swap, insert without checking for overlap */
#define NO_MARK		2	/* unlink a node that is not marked */
#define EQUAL_KEYS	3	/* order by key alone, so a search stops at a replacement */
#define NO_SEARCH	4	/* mark a node and leave the unlinking to others */
#include "check.pml"

#define HEAD 3
#define NIL 4
#define BEGIN(n) (n == 1 -> SECOND : n)
#define END(n) (BEGIN(n) + 2)
#define OVERLAP(a, b) (BEGIN(a) < END(b) && BEGIN(b) < END(a))
#define PRECEDES(a, b) (BEGIN(a) < BEGIN(b) || (BUG != EQUAL_KEYS && BEGIN(a) == BEGIN(b) && a < b))
#define LINK(n, level) (2 * (n) + level)

byte next[8] = NIL;
bit mark[8], owned[3], dead[3];
byte walk;
hidden byte overlap, lost_node, still_linked;

#define CAN_SWAP(n, level, from) (next[LINK(n, level)] == from && !mark[LINK(n, level)])

inline path_find(node) {
	atomic { level = 1; pred = HEAD; at = next[LINK(HEAD, 1)] };
	do
	:: atomic { at != NIL && mark[LINK(at, level)] -> succ = next[LINK(at, level)] };
	   atomic {
		if
		:: CAN_SWAP(pred, level, at) -> next[LINK(pred, level)] = succ; at = succ
		:: else -> level = 1; pred = HEAD; at = next[LINK(HEAD, 1)]
		fi;
		succ = 0
	   }
	:: atomic { at != NIL && !mark[LINK(at, level)] && PRECEDES(at, node) ->
		pred = at; at = next[LINK(at, level)] }
	:: atomic { at == NIL || (!mark[LINK(at, level)] && !PRECEDES(at, node)) ->
		before[level] = pred; after[level] = at;
		if
		:: !level -> pred = 0; at = 0; break
		:: else
		fi };
	   atomic { level = 0; at = next[LINK(pred, 0)] }
	od
}

inline path_link(l) {
	next[LINK(_pid, l)] = after[l];
	linked = CAN_SWAP(before[l], l, after[l]);
	if :: linked -> next[LINK(before[l], l)] = _pid :: else fi
}

/* Sets `walk` to the node if a walk along the level comes to it. */
inline reach(node, l) {
	walk = next[LINK(HEAD, l)];
	do :: walk != NIL && walk != node -> walk = next[LINK(walk, l)] :: else -> break od;
	skip
}

inline path_forget() {
	before[0] = 0; before[1] = 0; after[0] = 0; after[1] = 0
}

inline remove(node) {
#if BUG == NO_MARK
	path_find(node);
	for (l : 0 .. 1) {
		succ = next[LINK(node, l)];
		atomic { if :: after[l] == node -> next[LINK(before[l], l)] = succ :: else fi }
	}
#else
	atomic { mark[LINK(node, 1)] = 1; path_forget() };
	mark[LINK(node, 0)] = 1;
#if BUG != NO_SEARCH
	path_find(node);
#endif
#endif
	atomic {
		path_forget();
		reach(node, 0); CHECK(still_linked, walk != node);
		reach(node, 1); CHECK(still_linked, walk != node);
		walk = 0
	}
}

active [3] proctype thread() {
	byte pred, at, succ, before[2], after[2], other, l;
	bit level, linked, checked;

	do
	:: path_find(_pid);
	   atomic {
		if
		:: BUG == CHECK_ONCE && checked -> other = NIL
		:: else ->
			other = (before[0] != HEAD && OVERLAP(before[0], _pid) -> before[0] :
				 (after[0] != NIL && OVERLAP(after[0], _pid) -> after[0] : NIL))
		fi;
		checked = (BUG == CHECK_ONCE)
	   };
	   if
	   :: atomic { other == NIL -> path_link(0);
		if
		:: linked ->
			owned[_pid] = 1;
			for (l : 0 .. 2) { CHECK(overlap, l == _pid || !owned[l] || !OVERLAP(l, _pid)) }
			break
		:: else
		fi }
	   :: other != NIL && dead[other] -> remove(other)
	   :: else -> atomic { path_forget(); other = 0 }; goto done
	   fi
	od;
	do
	:: atomic { path_link(1); if :: linked -> break :: else fi };
	   path_find(_pid)
	od;
	atomic {
		reach(_pid, 0); CHECK(lost_node, walk == _pid);
		walk = 0; owned[_pid] = 0; dead[_pid] = 1
	};
	remove(_pid);
done:	skip
}
