import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { makeHome } from '../support/server.js';

export interface Certificate {
  cert: string;
  key: string;
  certFile: string;
  keyFile: string;
  remove: () => Promise<void>;
}

/** A self-signed certificate for these subject alternative names, which is its own authority. */
export function makeCertificate(names = 'IP:127.0.0.1'): Certificate {
  const home = makeHome('certificate');
  const certFile = join(home.directory, 'cert.pem');
  const keyFile = join(home.directory, 'key.pem');
  const request = `req -x509 -newkey rsa:2048 -nodes -days 2 -subj /CN=test -addext subjectAltName=${names}`;
  execFileSync('openssl', [...request.split(' '), '-out', certFile, '-keyout', keyFile], {
    stdio: 'pipe',
  });
  const [cert, key] = [readFileSync(certFile, 'utf8'), readFileSync(keyFile, 'utf8')];
  return { cert, key, certFile, keyFile, remove: () => home.remove() };
}
