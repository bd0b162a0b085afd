import type { VNode } from 'preact';
import { useEffect, useLayoutEffect, useRef, useState } from 'preact/hooks';
import type { ActionReport } from '../../../admin/actions/act.js';
import { ACTIONS, type ActionName } from '../../../admin/actions/catalogue.js';
import { counted, describeTarget, summaryOf } from '../../../admin/wording.js';
import { act } from '../client.js';
import { line, Trouble } from './basics.js';

/** A part of the target that the visitor fills in. */
export interface Field {
  name: string;
  label: string;
  type: 'text' | 'datetime-local';
  /** Throws if the text will not do. */
  parse: (text: string) => unknown;
}

/** An action as it stood when its button was pressed. What the page shows later does not change it. */
export interface Proposal {
  action: ActionName;
  target: object;
  fields?: Field[] | undefined;
}

interface Props {
  proposal: Proposal;
  onDone: (report: ActionReport) => void;
  onClose: () => void;
}

/** Counts what an action would change, takes the reason, and does no more than was counted. */
export function ActionDialog({
  proposal: { action, target, fields = [] },
  onDone,
  onClose,
}: Props): VNode {
  const description = ACTIONS[action];
  const { verb, noun, effect, final } = description;
  const dialog = useRef<HTMLDialogElement>(null);
  const [typed, setTyped] = useState<Record<string, string>>({});
  const [counting, setCounting] = useState<{ of: object; plan: ActionReport }>();
  const [error, setError] = useState<string>();
  const [isBusy, setBusy] = useState(false);
  const plan = counting?.of === typed ? counting.plan : undefined;

  async function send(more: object): Promise<ActionReport> {
    const given = fields.flatMap(({ name, parse }) =>
      typed[name] ? [[name, parse(typed[name])]] : [],
    );
    return act({ action, target: { ...target, ...Object.fromEntries(given) }, ...more });
  }

  useLayoutEffect(() => dialog.current?.showModal(), []);
  useEffect(() => {
    let isCurrent = true;
    const count = (): void => {
      setError(undefined);
      send({ dryRun: true }).then(
        (report) => isCurrent && setCounting({ of: typed, plan: report }),
        (failure: Error) => isCurrent && setError(failure.message),
      );
    };
    const timer = setTimeout(count, Object.keys(typed).length > 0 ? 400 : 0);
    return () => {
      isCurrent = false;
      clearTimeout(timer);
    };
  }, [typed]);

  function submit(event: SubmitEvent): void {
    event.preventDefault();
    if (isBusy || !plan?.matched) return;
    const reason =
      (new FormData(event.target as HTMLFormElement).get('reason') as string).trim() || undefined;
    setBusy(true);
    send({ reason, atMost: final ? plan.matched : undefined })
      .then((report) => {
        dialog.current?.close();
        onDone(report);
      })
      .catch((failure: Error) => setError(failure.message))
      .finally(() => setBusy(false));
  }

  return (
    <dialog
      ref={dialog}
      aria-labelledby="action-title"
      onClose={onClose}
      onCancel={(event) => isBusy && event.preventDefault()}
    >
      <form onSubmit={submit}>
        <h2 id="action-title">
          {plan?.matched ? `${verb} ${counted(plan.matched, noun)}?` : verb}
        </h2>
        <code>{line(describeTarget(JSON.parse(JSON.stringify(target))))}</code>
        <p>
          {effect} {final && <strong>This cannot be taken back.</strong>}
        </p>
        {fields.map(({ name, label, type }) => (
          <label key={name}>
            {label}
            <input
              type={type as 'text'}
              onInput={(event) => setTyped({ ...typed, [name]: event.currentTarget.value })}
            />
          </label>
        ))}
        <label>
          {final ? 'Reason' : 'Reason (optional)'}
          <input name="reason" required={final} maxLength={500} autocomplete="off" />
        </label>
        <p class="plan" aria-live="polite">
          {isBusy
            ? 'Working…'
            : plan
              ? `${summaryOf(description, plan)} ${line(plan.warning)}`
              : !error && 'Counting…'}
        </p>
        <Trouble error={error} />
        <footer>
          <button type="button" disabled={isBusy} onClick={() => dialog.current?.close()}>
            Back
          </button>
          <button
            type="submit"
            class={final ? 'primary final' : 'primary'}
            disabled={isBusy || !plan?.matched}
          >
            {verb}
          </button>
        </footer>
      </form>
    </dialog>
  );
}
