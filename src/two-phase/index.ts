export { twoPhaseCommit } from './coordinator.js';
export { twoPhaseSchema } from './decisions.js';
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
