import { isIPv4 } from 'node:net';
import ipaddr from 'ipaddr.js';

/** Requests with no usable address share one allowance: any text of theirs would be a fresh one. */
const UNKNOWN = 'unknown';

const WITH_PORT = /^\[([^\]]*)\](?::\d+)?$|^([^:]*):\d+$/;
const MAPPED = '::ffff:';

/** A translator's own range (RFC 8215). Each address is one IPv4 client, at a place that its operator chose. */
const LOCAL_NAT64 = ipaddr.IPv6.parseCIDR('64:ff9b:1::/48');

/**
 * Networks whose addresses stand for an IPv4 client: which of the eight parts its address begins at,
 * and the bits that are flipped in it. ISATAP is not one, as anyone can write that into a /64 of their own.
 */
const CARRIERS = [
  { network: '64:ff9b::/96', at: 6, flipped: 0 }, // NAT64, RFC 6052
  { network: '::ffff:0:0:0/96', at: 6, flipped: 0 }, // SIIT, RFC 2765
  { network: '::/96', at: 6, flipped: 0 }, // IPv4-compatible, RFC 4291
  { network: '2002::/16', at: 1, flipped: 0 }, // 6to4, RFC 3056
  { network: '2001::/32', at: 6, flipped: 0xffff }, // Teredo, RFC 4380
].map((carrier) => ({ ...carrier, network: ipaddr.IPv6.parseCIDR(carrier.network) }));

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
    const carried = ipv4In(parsed);
    if (carried) return carried;
    const prefix = parsed.match(LOCAL_NAT64) ? 128 : ipv6Prefix;
    const network = parsed.parts.map((part, index) => {
      const dropped = Math.min(16, Math.max(0, 16 * (index + 1) - prefix));
      return (part >> dropped) << dropped;
    });
    return `${new ipaddr.IPv6(network).toString()}/${prefix}`;
  } catch {
    return UNKNOWN;
  }
}

function ipv4In(address: ipaddr.IPv6): string | undefined {
  const carrier = CARRIERS.find(({ network }) => address.match(network));
  if (!carrier) return undefined;
  const halves = address.parts
    .slice(carrier.at, carrier.at + 2)
    .map((part) => part ^ carrier.flipped);
  // No client is in 0.0.0.0/16, and this keeps ::1 an IPv6 address.
  return halves[0] ? halves.flatMap((half) => [half >> 8, half & 0xff]).join('.') : undefined;
}
