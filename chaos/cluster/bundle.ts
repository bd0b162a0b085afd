import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';

const ROLES = ['teller', 'ledger', 'coordinator', 'shop'] as const;
export type Role = (typeof ROLES)[number];

/** Compiles each service with the library's source, once, so that a killed one is soon back. */
export async function bundleServices(directory: string): Promise<(role: Role) => string> {
  await build({
    entryPoints: ROLES.map((role) =>
      fileURLToPath(new URL(`../services/${role}.ts`, import.meta.url)),
    ),
    outdir: directory,
    bundle: true,
    platform: 'node',
    format: 'esm',
    target: 'node20',
    packages: 'external',
  });
  return (role) => join(directory, `${role}.js`);
}
