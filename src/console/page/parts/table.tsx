import type { ComponentChildren, VNode } from 'preact';
import { useState } from 'preact/hooks';
import { figure } from '../../../admin/wording.js';
import type { Loaded } from '../live.js';
import { Trouble } from './basics.js';

/** A heading, how to get each row's cell, and a class: figures, text that takes the spare room, or buttons. */
export type Column<Row> = [
  string,
  (row: Row) => ComponentChildren,
  ('number' | 'wide' | 'buttons')?,
];

interface TableProps<Row> {
  rows: Row[] | undefined;
  idOf: (row: Row) => string;
  columns: Column<Row>[];
  empty: string;
}

export const PAGE_SIZE = 25;

export function Table<Row>({ rows, idOf, columns, empty }: TableProps<Row>): VNode {
  if (!rows?.length) return <p class="empty">{rows ? empty : 'Loading…'}</p>;
  const cell = (value: ComponentChildren): ComponentChildren =>
    typeof value === 'number' ? figure(value) : (value ?? '–');
  return (
    <div class="scrolls">
      <table>
        <thead>
          <tr>
            {columns.map(([heading, , kind]) => (
              <th key={heading} scope="col" class={kind}>
                <span class={kind === 'buttons' ? 'unseen' : ''}>{heading}</span>
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {rows.map((row) => (
            <tr key={idOf(row)}>
              {columns.map(([heading, cellOf, kind]) => (
                <td key={heading} class={kind}>
                  {cell(cellOf(row))}
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}

/** A place in a list. Pages follow one another by key, so a late one costs no more than the first. */
export interface Paging {
  page: { after: string | undefined; limit: number };
  trail: string[];
  setTrail: (trail: string[]) => void;
}

/** Starts again from the first page when `filter` changes. */
export function usePaging(filter: unknown = ''): Paging {
  const subject = JSON.stringify(filter);
  const [state, setState] = useState({ subject, trail: [] as string[] });
  const trail = state.subject === subject ? state.trail : [];
  return {
    page: { after: trail.at(-1), limit: PAGE_SIZE },
    trail,
    setTrail: (next) => setState({ subject, trail: next }),
  };
}

type PagedProps<Row> = Omit<TableProps<Row>, 'rows'> & {
  loaded: Loaded<{ items: Row[]; next: string | undefined }>;
  paging: Paging;
};

export function PagedTable<Row>({
  loaded: { data, error },
  paging: { trail, setTrail },
  ...table
}: PagedProps<Row>): VNode {
  const next = data?.next;
  // These are never disabled outright, which would drop the keyboard's place while a page loads.
  return (
    <>
      <Trouble error={error} />
      {(data || !error) && <Table rows={data?.items} {...table} />}
      {(next !== undefined || trail.length > 0) && (
        <footer>
          <span>Page {trail.length + 1}</span>
          <button
            type="button"
            aria-disabled={trail.length === 0}
            onClick={() => setTrail(trail.slice(0, -1))}
          >
            Previous
          </button>
          <button
            type="button"
            aria-disabled={next === undefined}
            onClick={() => next !== undefined && setTrail([...trail, next])}
          >
            Next
          </button>
        </footer>
      )}
    </>
  );
}
