export {
  brokerConformance,
  type ConformanceCheck,
  type ConformanceOptions,
} from './broker-conformance.js';
export { type Chaos, type ChaosFault, type ChaosOptions, type ChaosStats, chaos } from './chaos.js';
export {
  type FaultProxy,
  type FaultProxyOptions,
  type LostReplyOptions,
  startFaultProxy,
} from './fault-proxy.js';
export { type ManualClock, manualClock } from './manual-clock.js';
export { type MemoryBroker, type MemoryBrokerOptions, memoryBroker } from './memory-broker.js';
export { type JobsTest, type TestJobsOptions, testJobs } from './test-jobs.js';
export {
  type SagaFault,
  type SagaFaultKind,
  type SagaTestRun,
  type TestSagaOptions,
  testSaga,
} from './test-saga.js';
