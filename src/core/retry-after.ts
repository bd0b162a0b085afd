const MONTHS = 'JanFebMarAprMayJunJulAugSepOctNovDec';
const MONTH = '(?<month>Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)';
const TIME = String.raw`(?<hour>[01]\d|2[0-3]):(?<minute>[0-5]\d):(?<second>[0-5]\d|60)`;

/** The three forms of RFC 9110, section 5.6.7. `Date.parse` would also take "-1" as a date. */
const HTTP_DATES = [
  String.raw`^[A-Z][a-z]{2}, (?<day>\d\d) ${MONTH} (?<year>\d{4}) ${TIME} GMT$`,
  String.raw`^[A-Z][a-z]{2,5}day, (?<day>\d\d)-${MONTH}-(?<year>\d\d) ${TIME} GMT$`,
  String.raw`^[A-Z][a-z]{2} ${MONTH} (?<day>[ \d]\d) ${TIME} (?<year>\d{4})$`,
].map((pattern) => new RegExp(pattern));

/**
 * Reads a `Retry-After` header as milliseconds to wait, or `undefined` if it is malformed. A date
 * is measured from the response's own `Date` header if it has one, since two clocks may disagree.
 */
export function parseRetryAfter(
  value: string | undefined,
  wallTime: number,
  dateHeader?: string,
): number | undefined {
  if (value === undefined) return undefined;
  const written = value.trim();
  // The standard has only whole seconds, but servers send fractions.
  if (/^\d+(?:\.\d+)?$/.test(written)) {
    return Math.min(Math.round(Number(written) * 1000), Number.MAX_SAFE_INTEGER);
  }
  const until = parseHttpDate(written, wallTime);
  if (until === undefined) return undefined;
  return Math.max(0, until - (parseHttpDate(dateHeader ?? '', wallTime) ?? wallTime));
}

function parseHttpDate(written: string, wallTime: number): number | undefined {
  const parts = HTTP_DATES.map((form) => form.exec(written)?.groups).find(Boolean);
  if (!parts) return undefined;
  const { year = '', month = '', day, hour, minute, second } = parts;
  const fullYear = year.length === 2 ? nearestYear(Number(year), wallTime) : Number(year);
  const midnight = new Date(Date.UTC(fullYear, MONTHS.indexOf(month) / 3, Number(day)));
  if (midnight.getUTCDate() !== Number(day)) return undefined;
  return midnight.setUTCHours(Number(hour), Number(minute), Number(second));
}

/** A two-digit year is the latest such year that is no more than 50 years ahead. */
function nearestYear(lastDigits: number, wallTime: number): number {
  const latest = new Date(wallTime).getUTCFullYear() + 50;
  return latest - ((latest - lastDigits) % 100);
}
