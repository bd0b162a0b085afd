// The checkout example's three services, each behind its barrier.
import express from 'express';
import { pruneBarriers } from 'trysail/sagas';
import { paymentsService, shippingService, stockService } from '../../examples/checkout/shop.js';
import { announce, listen, openOwnDatabase, RETENTION } from './process.js';

const db = await openOwnDatabase();
// A prune that meets a fault is made good by the next.
setInterval(() => void pruneBarriers(db, { olderThan: 2 * RETENTION }).catch(() => {}), 5000);
await listen(express().use(stockService(db), paymentsService(db), shippingService(db)));
announce();
