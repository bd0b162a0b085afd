export { twoPhaseCommit } from './coordinator.js';
export { twoPhaseSchema } from './schema.js';
export type {
  Decision,
  InDoubt,
  InDoubtList,
  TwoPhaseCommit,
  TwoPhaseEvents,
  TwoPhaseOptions,
  TwoPhaseStats,
  TwoPhaseTransactionOptions,
} from './types.js';
