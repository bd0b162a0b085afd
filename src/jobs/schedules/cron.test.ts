import { expect, test } from 'vitest';
import { cronRule, ticksOf, timeZoneRule } from './cron.js';

function ticks(cron: string, timeZone: string, from: string, count: number): string[] {
  const { after, latest } = ticksOf(cronRule(cron, 'cron'), timeZoneRule(timeZone, 'timeZone'));
  let time = Date.parse(from);
  return Array.from({ length: count }, () => {
    time = after(time);
    expect([latest(time), latest(after(time) - 1)]).toEqual([time, time]);
    return new Date(time).toISOString().slice(5, 16);
  });
}

test.each([
  [
    'a time that is left out',
    '30 2 * * *',
    'Europe/Berlin',
    '2030-03-30',
    '03-30T01:30 03-31T01:00 04-01T00:30',
  ],
  [
    'a time that comes twice',
    '30 2 * * *',
    'Europe/Berlin',
    '2030-10-26',
    '10-26T00:30 10-27T00:30 10-28T01:30',
  ],
  [
    'a list with a time left out',
    '30 2,14 * * *',
    'Europe/Berlin',
    '2030-03-31',
    '03-31T01:00 03-31T12:30 04-01T00:30',
  ],
  [
    'a list with a time twice',
    '30 2,14 * * *',
    'Europe/Berlin',
    '2030-10-27',
    '10-27T00:30 10-27T13:30 10-28T01:30',
  ],
  [
    'every hour in spring',
    '30 * * * *',
    'Europe/Berlin',
    '2030-03-31',
    '03-31T00:30 03-31T01:30 03-31T02:30',
  ],
  [
    'every hour in autumn',
    '30 * * * *',
    'Europe/Berlin',
    '2030-10-27',
    '10-27T00:30 10-27T01:30 10-27T02:30',
  ],
  [
    'a day with no midnight',
    '@daily',
    'America/Santiago',
    '2030-09-07',
    '09-07T04:00 09-08T04:00 09-09T03:00',
  ],
  [
    'a change of half an hour',
    '15 2 * * *',
    'Australia/Lord_Howe',
    '2030-10-04',
    '10-04T15:45 10-05T15:30 10-06T15:15',
  ],
])('%s', (_, cron, timeZone, from, expected) => {
  expect(ticks(cron, timeZone, from, 3).join(' ')).toBe(expected);
});

test.each([' */20\t* * *  *\n', '0/20 * * * *', '0 0,20,40 * * * ?', '*/20 * * JAN-dec sun-SAT'])(
  '%j ticks every twenty minutes',
  (cron) => {
    expect(ticks(cron, 'utc', '2030-01-01', 2)).toEqual(['01-01T00:20', '01-01T00:40']);
  },
);

test.each([
  ['0 8 * *', 'must have five fields'],
  ['0 0 8 * * * 2030', 'must have five fields'],
  ['2030-01-01T08:00:00', 'must have five fields'],
  ['', 'must have five fields'],
  ['61 * * * *', 'is malformed: Invalid value for minute: 61'],
  ['0 8:30 * * *', 'is malformed'],
  ['*/0 * * * *', 'is malformed'],
  ['@reboot', 'is malformed'],
  ['0 0 30 2 *', 'never fires'],
  ['* * * 31 4,6 *', 'never fires'],
  [`${'1,'.repeat(1e6)}1 * * * *`, 'must be a cron text'],
  [5, 'must be a cron text'],
])('cron text %# is refused', (cron, cause) => {
  expect(() => cronRule(cron, 'cron')).toThrow(cause);
});

test.each(['Europe/Lisboa', 'BST', 'est', '', null])('the time zone %j is refused', (timeZone) => {
  expect(() => timeZoneRule(timeZone, 'timeZone')).toThrow('the name of a known time zone');
});
