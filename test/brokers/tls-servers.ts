import { afterAll, beforeAll } from 'vitest';
import type { Logger } from '../../src/core/logger.js';
import type { Broker } from '../../src/events/brokers/broker.js';
import type { TlsOptions } from '../../src/events/brokers/connection-options.js';
import { natsBroker } from '../../src/events/brokers/nats/index.js';
import { rabbitmqBroker } from '../../src/events/brokers/rabbitmq/index.js';
import { startNats } from '../support/nats.js';
import { startRabbitmq } from '../support/rabbitmq.js';
import { freePort, HOST, type TestServer } from '../support/server.js';
import { type Certificate, makeCertificate } from './certificate.js';

/** Gives the enclosing suite a server that speaks TLS, and returns the way to connect to it. */
export function useTlsServer(system: 'nats' | 'rabbitmq') {
  let certificate: Certificate;
  let server: TestServer;
  let port: number;
  beforeAll(async () => {
    certificate = makeCertificate();
    port = await freePort();
    const { certFile, keyFile } = certificate;
    const rabbitmq = [
      `listeners.ssl.default = ${HOST}:${port}`,
      `ssl_options.certfile = ${certFile}`,
      `ssl_options.keyfile = ${keyFile}`,
    ];
    server = await (system === 'nats'
      ? startNats({ port, config: `tls { cert_file: "${certFile}", key_file: "${keyFile}" }` })
      : startRabbitmq({ config: rabbitmq.join('\n') }));
  });
  afterAll(() => Promise.all([server?.stop(), certificate?.remove()]));

  return (given: TlsOptions, logger: Logger): Promise<Broker> => {
    const options = { tls: { ca: certificate.cert, ...given }, logger };
    return system === 'nats'
      ? natsBroker({ servers: `${HOST}:${port}`, ...options })
      : rabbitmqBroker({ url: `${HOST}:${port}`, ...options });
  };
}
