/* SPDX-License-Identifier: Apache-2.0 */
/* -DBUG=NAME selects one of a model's wrong variants. */
#ifndef BUG
#define BUG 0
#endif

/* `name` is a variable that stays 0, so that spin's report says which property failed. */
#define CHECK(name, condition) if :: !(condition) -> assert(name) :: else fi
