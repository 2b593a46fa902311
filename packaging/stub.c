/* SPDX-License-Identifier: Apache-2.0 */
/* A stub is only a soname, a symbol version and a dependency on the real library. */
