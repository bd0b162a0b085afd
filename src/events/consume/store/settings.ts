import { own } from '../../../database/parsers.js';
import { statement } from '../../../database/statement.js';
import type { Transaction } from '../../../database/types.js';

/** Objects with a lower id came with the server. */
const FIRST_USER_OID = 16_384;

/** `set`, `reset` or `set_config` as a statement of a function's, and not the `set` of an update. */
const SETS = String.raw`set_config|\mreset\M|\mset\s+(local|session|role|constraints|time\s+zone)\M|(^|[;']|\m(begin|then|else|loop)|\*/|--[^\n]*\n)\s*set\s`;

// `callers` has each way in which using one name runs another: a function's text, a trigger, and the
// dependency of a view, default, constraint or policy on a function or table.
const selectSetters = statement(
  own(`
  with recursive routines as materialized (
    select proname::text as name,
      case when prosrc = '' then pg_get_functiondef(pg_proc.oid) else prosrc end as source
    from pg_proc
    where pg_proc.oid >= ${FIRST_USER_OID} and prolang not in (12, 13)
      and pronamespace <> 'trysail'::regnamespace
  ), callers as (
    select tgrelid as relation, 'pg_proc'::regclass as kind, tgfoid as callee
    from pg_trigger where not tgisinternal
    union all select inhparent, 'pg_class'::regclass, inhrelid from pg_inherits
    union all select confrelid, 'pg_class'::regclass, conrelid from pg_constraint
      where contype = 'f' and (confdeltype not in ('a', 'r') or confupdtype not in ('a', 'r'))
    union all select owners.relation, refclassid::regclass, refobjid
    from (
      select 'pg_rewrite'::regclass as kind, oid, ev_class as relation from pg_rewrite
      union all select 'pg_attrdef'::regclass, oid, adrelid from pg_attrdef
      union all select 'pg_policy'::regclass, oid, polrelid from pg_policy
    ) owners join pg_depend on classid = owners.kind and objid = owners.oid
    where owners.oid >= ${FIRST_USER_OID}
  ), links as materialized (
    select (select relname::text from pg_class where oid = relation) as name,
      case kind when 'pg_proc'::regclass then (select proname::text from pg_proc where oid = callee)
        when 'pg_class'::regclass then (select relname::text from pg_class where oid = callee) end as callee
    from callers
  ), setters as (
    select name from routines where source ~* $sets$${SETS}$sets$
    union
    select caller.name from setters, lateral (
      select name from routines where strpos(lower(source), lower(setters.name)) > 0
      union all select name from links where callee = setters.name
    ) caller
  )
  select array(select name from setters) as names, current_setting('role') as role`),
);

const setRole = statement(own(`select set_config('role', $1, true)`));

/** The names of the functions, tables and views whose use may change a setting, and the present role. */
export async function readSetters(tx: Transaction): Promise<{ names: string[]; role: string }> {
  const { rows } = await tx.query<{ names: string[]; role: string }>(selectSetters);
  return rows[0] as { names: string[]; role: string };
}

export function restoreRole(tx: Transaction, role: string): void {
  tx.queue(setRole, [role]);
}
