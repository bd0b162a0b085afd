export { type Chaos, type ChaosFault, type ChaosOptions, type ChaosStats, chaos } from './chaos.js';
export {
  type FaultProxy,
  type FaultProxyOptions,
  type LostReplyOptions,
  startFaultProxy,
} from './fault-proxy.js';
export { type ManualClock, manualClock } from './manual-clock.js';
export {
  type SagaFault,
  type SagaFaultKind,
  type SagaTestRun,
  type TestSagaOptions,
  testSaga,
} from './test-saga.js';
