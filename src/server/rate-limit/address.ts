import { isIPv4 } from 'node:net';
import ipaddr from 'ipaddr.js';

/** Requests with no usable address share one allowance: any text of theirs would be a fresh one. */
const UNKNOWN = 'unknown';

const WITH_PORT = /^\[([^\]]*)\](?::\d+)?$|^([^:]*):\d+$/;
const MAPPED = '::ffff:';

/**
 * Names the client behind an address. Ports and spellings make no difference, and an IPv6 address
 * stands for its whole network, as one subscriber can use any address in it.
 */
export function clientOf(address: string | undefined, ipv6Prefix: number): string {
  if (address === undefined) return UNKNOWN;
  // The two forms that sockets give for IPv4 need no parsing.
  const plain = address.startsWith(MAPPED) ? address.slice(MAPPED.length) : address;
  if (isIPv4(plain)) return plain;

  const written = address.trim();
  const parts = WITH_PORT.exec(written);
  try {
    const parsed = ipaddr.process(parts?.[1] ?? parts?.[2] ?? written);
    if (!(parsed instanceof ipaddr.IPv6)) return parsed.toString();
    const network = parsed.parts.map((part, index) => {
      const dropped = Math.min(16, Math.max(0, 16 * (index + 1) - ipv6Prefix));
      return (part >> dropped) << dropped;
    });
    return `${new ipaddr.IPv6(network).toString()}/${ipv6Prefix}`;
  } catch {
    return UNKNOWN;
  }
}
