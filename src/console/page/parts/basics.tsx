import type { ComponentChildren, VNode } from 'preact';
import { figure, printable, printableLines, roughly } from '../../../admin/wording.js';

const TONES: Record<string, string> = {
  problem: 'bad',
  stuck: 'bad',
  failed: 'bad',
  stopped: 'bad',
  open: 'bad',
  blocked: 'bad',
  failing: 'bad',
  conflict: 'bad',
  notice: 'warn',
  paused: 'warn',
  compensating: 'warn',
  unfinished: 'warn',
  'half-open': 'warn',
  gap: 'warn',
  retrying: 'warn',
  completed: 'good',
  done: 'good',
  closed: 'good',
  clear: 'good',
  running: 'busy',
  waiting: 'busy',
};

/** A payload can be a megabyte, and a browser lays out all that it is given. */
const LONGEST_BLOCK = 20_000;
const LONGEST_LINE = 300;

export const toneOf = (word: string): string => TONES[word] ?? 'plain';

export const Badge = ({ word, label = word }: { word: string; label?: string }): VNode => (
  <span class={`badge ${toneOf(word)}`}>{label}</span>
);

/** A user's text on one line, with nothing in it hidden. */
export const line = (text: string | undefined): string =>
  printable(
    text === undefined ? '' : text.length > LONGEST_LINE ? `${text.slice(0, LONGEST_LINE)}…` : text,
  );

/** A user's text or data in full, as text. */
export function Block({ value, tone = '' }: { value: unknown; tone?: string }): VNode {
  const text = typeof value === 'string' ? value : (JSON.stringify(value, null, 2) ?? 'None');
  const rest = text.length - LONGEST_BLOCK;
  return (
    <pre class={tone} tabIndex={0}>
      {printableLines(text.slice(0, LONGEST_BLOCK))}
      {rest > 0 &&
        `\n… and ${figure(rest)} more characters, which the command line's --json shows.`}
    </pre>
  );
}

/** A line that opens to show the whole. */
export function Expandable({ value, summary }: { value: unknown; summary?: string }): VNode {
  return (
    <details>
      <summary>{line(summary ?? JSON.stringify(value))}</summary>
      <Block value={value} />
    </details>
  );
}

export function When({ time }: { time: string | undefined }): VNode {
  if (time === undefined) return <>–</>;
  const age = Date.now() - Date.parse(time);
  const text =
    Math.abs(age) < 1000 ? 'now' : age < 0 ? `in ${roughly(-age)}` : `${roughly(age)} ago`;
  return (
    <time dateTime={time} title={new Date(time).toLocaleString()}>
      {text}
    </time>
  );
}

export const Trouble = ({ error }: { error: string | undefined }): VNode | null =>
  error ? (
    <p class="trouble" role="alert">
      {line(error)}
    </p>
  ) : null;

export function Card({
  title,
  tools,
  children,
}: {
  title: string;
  tools?: ComponentChildren;
  children: ComponentChildren;
}): VNode {
  return (
    <section class="card" aria-label={title}>
      <header>
        <h2>{title}</h2>
        <div class="tools">{tools}</div>
      </header>
      {children}
    </section>
  );
}

interface HeadingProps {
  title: string;
  /** The views above this one, as labels and links. */
  trail?: [string, string][];
  badge?: ComponentChildren;
  children?: ComponentChildren;
}

export function Heading({ title, trail = [], badge, children }: HeadingProps): VNode {
  return (
    <div class="heading">
      {trail.map(([label, href]) => (
        <a key={href} class="crumb" href={href}>
          {line(label)}
        </a>
      ))}
      <h1>{line(title)}</h1>
      {badge}
      <div class="tools">{children}</div>
    </div>
  );
}

/** Names over values, leaving out those with none. */
export function Facts({ of }: { of: Record<string, ComponentChildren> }): VNode {
  return (
    <dl class="facts">
      {Object.entries(of)
        .filter(([, value]) => value !== undefined)
        .map(([name, value]) => (
          <div key={name}>
            <dt>{name}</dt>
            <dd>{typeof value === 'number' ? figure(value) : value}</dd>
          </div>
        ))}
    </dl>
  );
}
