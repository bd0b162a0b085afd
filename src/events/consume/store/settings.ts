import { own } from '../../../database/parsers.js';
import { statement } from '../../../database/statement.js';
import type { Transaction } from '../../../database/types.js';

/** Objects with a lower id came with the server. */
const FIRST_USER_OID = 16_384;

/** The server's own functions that change a setting, or run SQL that they are given as text. */
export const BUILT_IN_SETTERS: string =
  'set_config|query_to_xml|query_to_xml_and_xmlschema|ts_stat|ts_rewrite';

/** `set` or `reset` as a statement of a function's, and not the `set` of an update. `execute` can hide anything. */
const SETS = String.raw`${BUILT_IN_SETTERS}|\m(reset|execute)\M|\mset\s+(local|session|role|constraints|time\s+zone)\M|(^|[;']|\m(begin|then|else|loop)|\*/|--[^\n]*\n)\s*set\s`;

// `parts` are what runs unnamed when a table or type is used, and `objects` gives each its owner's name.
// A cast or an operator class of built-in types alone could run anywhere, so its name is empty.
// `links` has each way in which using one name runs another, but for the text of a function.
// The server records no dependency on its own functions, so those are looked for in each parsed `tree`.
const selectSetters = statement(
  own(`
  with recursive routines as materialized (
    select proname::text as name, lanname in ('sql', 'plpgsql') as is_readable,
      lower(case when prosrc = '' then pg_get_functiondef(pg_proc.oid) else prosrc end) as source
    from pg_proc join pg_language on pg_language.oid = prolang
    where pg_proc.oid >= ${FIRST_USER_OID} and lanname not in ('internal', 'c')
      and pronamespace <> 'trysail'::regnamespace
  ), parts (kind, id, relation, type, tree) as (
    select tableoid, oid, conrelid, contypid, conbin::text from pg_constraint where contype = 'c'
    union all select tableoid, oid, tgrelid, 0, tgqual::text from pg_trigger where not tgisinternal
    union all select tableoid, oid, ev_class, 0, ev_action::text from pg_rewrite
    union all select tableoid, oid, adrelid, 0, adbin::text from pg_attrdef
    union all select tableoid, oid, polrelid, 0, concat(polqual, polwithcheck) from pg_policy
    union all select 'pg_class'::regclass, indexrelid, indrelid, 0, null from pg_index
    union all select tableoid, oid, 0, greatest(castsource, casttarget), null from pg_cast
    union all select tableoid, oid, 0, least(castsource, casttarget), null from pg_cast
      where least(castsource, casttarget) >= ${FIRST_USER_OID}
    union all select tableoid, oid, 0, amproclefttype, null from pg_amproc
  ), objects as materialized (
    select * from (
      select tableoid as kind, oid as id, proname::text as name, proargdefaults::text as tree from pg_proc
      union all select tableoid, oid, relname::text, null from pg_class where relkind not in ('i', 'I', 't')
      union all select tableoid, oid, typname::text, typdefaultbin::text from pg_type
      union all select tableoid, oid, oprname::text, null from pg_operator
      union all select kind, id, coalesce(
        (select relname::text from pg_class where oid = relation),
        (select typname::text from pg_type where oid = type and oid >= ${FIRST_USER_OID}), ''), tree
      from parts
    ) every where id >= ${FIRST_USER_OID}
  ), links as materialized (
    select caller.name, callee.name as callee
    from (
      select classid, objid, refclassid, refobjid from pg_depend where refobjid >= ${FIRST_USER_OID}
      union all select 'pg_class'::regclass, inhparent, 'pg_class'::regclass, inhrelid from pg_inherits
      union all select 'pg_class'::regclass, confrelid, 'pg_class'::regclass, conrelid from pg_constraint
        where contype = 'f' and (confdeltype not in ('a', 'r') or confupdtype not in ('a', 'r'))
    ) uses
    join objects caller on (caller.kind, caller.id) = (classid, objid)
    join objects callee on (callee.kind, callee.id) = (refclassid, refobjid)
    where caller.name <> callee.name and (caller.name <> '' or refclassid = 'pg_proc'::regclass)
  ), setters as (
    select name from routines where not is_readable or source ~ $sets$${SETS}$sets$
    union
    select name from objects where tree ~ (
      select ':funcid (' || string_agg(oid::text, '|') || ') ' from pg_proc
      where proname ~ '^(${BUILT_IN_SETTERS})$')
    union
    select caller.name from setters, lateral (
      select name from routines
      where strpos(source, lower(setters.name)) > 0
        and (setters.name !~ '^[[:alnum:]_]+$' or source ~ (
          '[[:<:]]' || regexp_replace(lower(setters.name), '[^[:alnum:]_]', '', 'g') || '[[:>:]]'))
      union all select name from links where callee = setters.name
    ) caller
  )
  select array(select name from setters) as names, current_setting('role') as role`),
);

const setRole = statement(own(`select set_config('role', $1, true)`));

/** The names of the functions, operators, types, tables and views whose use may change a setting, and the present role. */
export async function readSetters(tx: Transaction): Promise<{ names: string[]; role: string }> {
  const { rows } = await tx.query<{ names: string[]; role: string }>(selectSetters);
  return rows[0] as { names: string[]; role: string };
}

export function restoreRole(tx: Transaction, role: string): void {
  tx.queue(setRole, [role]);
}
