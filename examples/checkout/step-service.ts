import express, { type ErrorRequestHandler, type Express } from 'express';
import { Refusal } from 'trysail';
import type { Database, Transaction } from 'trysail/database';
import { barrier } from 'trysail/sagas';
import { type ZodType, z } from 'zod';

/** What a service does for a saga's step, and how it takes that back. */
export interface Resource<Body> {
  path: string;
  body: ZodType<Body>;
  create(tx: Transaction, body: Body): Promise<{ id: number }>;
  remove(tx: Transaction, id: number): Promise<unknown>;
}

const Key = z.string().min(1).max(255);

const answerErrors: ErrorRequestHandler = (error: Error, _request, response, _next) => {
  const isRefusal = error instanceof Refusal || error instanceof z.ZodError;
  if (isRefusal) response.status(422).json({ detail: error.message });
  else response.status(500).json({ detail: 'Something went wrong. Try again.' });
};

/** Serves a resource behind a barrier, so that requests may come twice, late or out of order. */
export function serve<Body>(db: Database, resource: Resource<Body>): Express {
  const app = express().use(express.json());

  app.post(resource.path, async (request, response) => {
    const run = Key.parse(request.get('idempotency-key')?.replace(/^"(.*)"$/, '$1'));
    const body = resource.body.parse(request.body);
    response.json(
      await db.transaction((tx) => barrier(tx, { run }, () => resource.create(tx, body))),
    );
  });

  app.delete(`${resource.path}/:key`, async (request, response) => {
    const undo = Key.parse(request.params.key);
    await db.transaction((tx) =>
      barrier(tx, { undo }, ({ id }: { id: number }) => resource.remove(tx, id)),
    );
    response.status(204).end();
  });

  return app.use(answerErrors);
}
