import { request as httpRequest, type IncomingHttpHeaders } from 'node:http';
import { buffer } from 'node:stream/consumers';
import { onTestFinished } from 'vitest';
import type { Application, Framework, Running } from './application.js';

export interface Sent {
  method?: string;
  path?: string;
  key?: string;
  caller?: string | null;
  headers?: Record<string, string | string[]>;
  json?: unknown;
  /** Sent as it is. A list goes out in chunks, with no length. */
  body?: string | Buffer | string[];
  signal?: AbortSignal;
}

export interface Got {
  status: number;
  headers: IncomingHttpHeaders;
  bytes: Buffer;
  /** The body, if it is JSON. */
  json: any;
}

/** Sends one request on a connection of its own. It is a POST to `/work` from alice unless it says otherwise. */
export function send(url: string, sent: Sent = {}): Promise<Got> {
  const { method = 'POST', path = '/work', key, caller = 'alice', json, signal } = sent;
  const body = json === undefined ? sent.body : JSON.stringify(json);
  const headers = {
    ...(key !== undefined && { 'idempotency-key': key }),
    ...(caller !== null && { 'x-caller': caller }),
    ...(body !== undefined && { 'content-type': 'application/json' }),
    ...sent.headers,
  };
  return new Promise((resolve, reject) => {
    const request = httpRequest(
      url + path,
      { method, headers, signal, agent: false },
      (response) => {
        buffer(response)
          .then((bytes) => {
            const isJson = bytes.length > 0 && /json/.test(response.headers['content-type'] ?? '');
            const parsed = isJson ? JSON.parse(bytes.toString()) : undefined;
            resolve({
              status: response.statusCode ?? 0,
              headers: response.headers,
              bytes,
              json: parsed,
            });
          })
          .catch(reject);
      },
    ).on('error', reject);
    if (Array.isArray(body)) for (const chunk of body) request.write(chunk);
    request.end(Array.isArray(body) ? undefined : body);
  });
}

export type Served = Running & { send(sent?: Sent): Promise<Got> };

/** Starts an application for the length of a test. */
export async function serve(framework: Framework, application: Application): Promise<Served> {
  const started = await framework.start(application);
  onTestFinished(() => started.close());
  return { ...started, send: (sent) => send(started.url, sent) };
}

/** Holds handlers until a test lets them go. */
export function gate(): { opened: Promise<void>; open: () => void } {
  let open = (): void => {};
  const opened = new Promise<void>((resolve) => (open = resolve));
  return { opened, open };
}

/** A logger that keeps its messages, and as `lines` their fields too. */
export function quietLogger() {
  const messages: string[] = [];
  const lines: Record<string, any>[] = [];
  const keep = (fields: object, message: string): void => {
    messages.push(message);
    lines.push({ ...fields, message });
  };
  return { messages, lines, info: keep, warn: keep, error: keep };
}
