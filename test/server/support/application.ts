import type { Server } from 'node:http';
import type { Readable } from 'node:stream';
import type * as Express from 'trysail/express';

/** A request as a test's handler sees it, on any framework. */
export interface Received {
  /** The framework's own request, or Hono's context. */
  request: any;
  header(name: string): string | undefined;
  /** Parsed if it was JSON. */
  body: any;
}

export interface Reply {
  status?: number;
  headers?: Record<string, string | string[]>;
  json?: unknown;
  stream?: Readable;
}

/** One small application, described once for all frameworks. */
export interface Application {
  /** Middleware for every route. */
  use?: unknown[];
  /** Middleware for `/guarded` alone. */
  guard?: unknown;
  /** Serves any method on `/work` and `/guarded`. */
  handle: (received: Received) => Reply | Promise<Reply>;
  /** Adds the error handler that many applications have, which answers with the error's own status. */
  echoErrors?: boolean;
  trustProxy?: boolean;
}

export interface Running {
  url: string;
  server: Server;
  /** What the framework's `gracefulShutdown` is given. */
  target: unknown;
  close(): Promise<void>;
}

/** What each adapter exports. They are typed as Express's, with requests left open. */
export interface Adapter {
  problems: () => unknown;
  idempotency: (options: Express.IdempotencyOptions<any>) => Express.IdempotencyControls;
  rateLimit: (options: Express.RateLimitOptions<any>) => Express.RateLimitControls;
  shed: (options?: Express.ShedOptions<any>) => Express.ShedControls;
  deadline: (options: Express.DeadlineOptions) => Express.DeadlineControls;
  gracefulShutdown: (
    target: any,
    options?: Express.GracefulShutdownOptions,
  ) => Express.GracefulShutdown;
}

export interface Framework {
  name: string;
  trysail: Adapter;
  /** Reads a header from what callbacks are given. */
  header(request: any, name: string): string | undefined;
  /** An error of the kind that the framework turns into this status. */
  error(status: number): Error;
  canTrustProxy: boolean;
  start(application: Application): Promise<Running>;
}
