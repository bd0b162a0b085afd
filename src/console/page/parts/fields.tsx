import type { VNode } from 'preact';

interface SearchProps {
  label: string;
  value?: string | undefined;
  onSubmit: (text: string) => void;
}

/** A box that acts on Enter. */
export function Search({ label, value, onSubmit }: SearchProps): VNode {
  function submit(event: SubmitEvent): void {
    event.preventDefault();
    onSubmit(new FormData(event.target as HTMLFormElement).get('text') as string);
  }
  return (
    <form onSubmit={submit}>
      <input
        name="text"
        type="text"
        enterkeyhint="search"
        autocomplete="off"
        aria-label={label}
        placeholder={label}
        defaultValue={value}
      />
    </form>
  );
}

interface ChoiceProps {
  /** Also the text of the choice that filters nothing. */
  label: string;
  value: string | undefined;
  choices: readonly string[];
  onChange: (choice: string) => void;
}

export function Choice({ label, value = '', choices, onChange }: ChoiceProps): VNode {
  return (
    <select
      aria-label={label}
      value={value}
      onChange={(event) => onChange(event.currentTarget.value)}
    >
      <option value="">{label}</option>
      {choices.map((choice) => (
        <option key={choice} value={choice}>
          {choice}
        </option>
      ))}
    </select>
  );
}
