import { type AnyPolicy, Policy } from '../../core/policy.js';
import { Partitioned } from './partitioned.js';

/** Starts to watch one policy, and returns the function that stops. */
export type Visit = (member: AnyPolicy, partition: string | undefined) => (() => void) | undefined;

/**
 * Visits each single policy inside `policy`, through pipelines and partitions, including partitions
 * made later. A visit is ended when its partition is evicted, or the returned function is called.
 */
export function watchMembers(policy: AnyPolicy, visit: Visit, partition?: string): () => void {
  const members = [...new Set(policy.layers())].filter((layer) => layer instanceof Policy);
  const stops = members.flatMap((member: AnyPolicy) => [
    visit(member, partition),
    member instanceof Partitioned ? watchPartitions(member, visit) : undefined,
  ]);
  return () => {
    for (const stop of stops.splice(0)) stop?.();
  };
}

function watchPartitions(policy: Partitioned<AnyPolicy>, visit: Visit): () => void {
  const watched = new Map<string, () => void>();
  const watch = (partition: string, member: AnyPolicy): void => {
    watched.set(partition, watchMembers(member, visit, partition));
  };
  for (const [partition, member] of policy.members()) watch(partition, member);
  const stops = [
    policy.on('created', ({ partition, member }) => watch(partition, member)),
    policy.on('evicted', ({ partition }) => {
      watched.get(partition)?.();
      watched.delete(partition);
    }),
  ];
  return () => {
    for (const stop of [...stops, ...watched.values()]) stop();
  };
}
