import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { figure, roughly } from '../../../admin/wording.js';
import { type PolicyView, SAMPLES_KEPT } from '../../protocol.js';
import { Heading, line } from '../parts/basics.js';
import { PolicyPlots } from '../parts/policy.js';
import { Table } from '../parts/table.js';

export function Policies({ policies }: { policies: PolicyView[] }): VNode {
  const [span, setSpan] = useState(60);
  return (
    <>
      <Heading title="Policies in this process">
        {[60, SAMPLES_KEPT].map((seconds) => (
          <button
            key={seconds}
            type="button"
            aria-pressed={span === seconds}
            onClick={() => setSpan(seconds)}
          >
            Last {roughly(seconds * 1000)}
          </button>
        ))}
      </Heading>
      {policies.map((policy) => (
        <section key={policy.name} class="card" aria-label={policy.name}>
          <PolicyPlots policy={policy} span={span} />
          {policy.advice && (
            <p class="advice">
              <b>Timeout advice</b> {line(policy.advice)}
            </p>
          )}
          <Table
            rows={policy.members.map((stats, index) => ({ stats, index }))}
            idOf={({ index }) => String(index)}
            empty="It has no members."
            columns={[
              ['Outermost first', ({ stats }) => line(stats.name)],
              ['Kind', ({ stats }) => stats.kind],
              ['Figures', ({ stats }) => <Figures stats={stats} />, 'wide'],
            ]}
          />
        </section>
      ))}
    </>
  );
}

/** Whatever a policy reports, so that every kind is covered, a user's own too. */
function Figures({ stats }: { stats: object }): VNode {
  const shown = Object.entries(stats).filter(
    ([name, value]) => name !== 'kind' && name !== 'name' && typeof value !== 'object',
  );
  const text = (name: string, value: unknown): string =>
    typeof value !== 'number'
      ? line(String(value))
      : name === 'duration'
        ? roughly(value)
        : figure(value);
  return (
    <span class="figures">
      {shown.map(([name, value]) => (
        <span key={name}>
          {name.replace(/[A-Z]/g, ' $&').toLowerCase()} <b>{text(name, value)}</b>
        </span>
      ))}
    </span>
  );
}
