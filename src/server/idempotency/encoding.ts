import { promisify } from 'node:util';
import type { Answer } from '../../wire/problem.js';

/** The function of `node:zlib` for each content coding. Older versions of Node have no zstd. */
const DECODERS: Record<string, string | undefined> = {
  br: 'brotliDecompress',
  deflate: 'inflate',
  gzip: 'gunzip',
  zstd: 'zstdDecompress',
};

/** Bounds the memory of one replay. It is 64 times the default `maxResponseSize`. */
const LONGEST_DECODED = 2 ** 26;

/** The coding of a stored answer, if this `Accept-Encoding` does not allow it. A client that sends none decodes nothing. */
export function unacceptedCoding(answer: Answer, accepted: string | undefined): string | undefined {
  const coding = answer.headers['content-encoding']?.toString().trim().toLowerCase();
  if (coding === undefined || !Object.hasOwn(DECODERS, coding)) return undefined;
  const offers = (accepted ?? '').toLowerCase().replaceAll(/\s/g, '').split(',');
  const named = (name: string): string | undefined =>
    offers.find((offer) => offer.split(';')[0] === name);
  const offer = named(coding) ?? named('*');
  return offer === undefined || /;q=0(\.0*)?$/.test(offer) ? coding : undefined;
}

/** The same answer without its coding. A response is stored as it was sent, so as the first client liked it. */
export async function decoded(answer: Answer, coding: string): Promise<Answer> {
  const zlib: Record<string, unknown> = await import('node:zlib');
  const decode = promisify(zlib[DECODERS[coding] as string] as typeof import('node:zlib').gunzip);
  const { 'content-encoding': _, ...headers } = answer.headers;
  const body = await decode(answer.body, { maxOutputLength: LONGEST_DECODED });
  return { status: answer.status, headers, body };
}
