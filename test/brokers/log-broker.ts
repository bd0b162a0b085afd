// A partitioned log, written from the public exports and the manual's rules for one.
import { createHash } from 'node:crypto';
import { type Broker, BrokerLink, createBroker, type Inbox } from '../../src/events/index.js';

const PARTITIONS = 4;

type Flaw = 'commits the highest ack' | 'commits a partition as it moves';

/** One group's place in one partition, which one member at a time reads. */
class Partition {
  committed = 0;
  private owner: { inbox: Inbox; next: number; acked: Set<number> } | undefined;
  private silence: NodeJS.Timeout | undefined;

  constructor(
    readonly log: string[],
    private readonly flaw: Flaw | undefined,
  ) {}

  assign(inbox: Inbox | undefined): void {
    if (inbox === this.owner?.inbox) return;
    if (this.flaw === 'commits a partition as it moves') this.committed = this.owner?.next ?? 0;
    this.rewind(inbox);
  }

  read(): void {
    const { owner } = this;
    while (owner && owner.inbox.room > 0 && owner.next < this.log.length) this.add(owner.next++);
  }

  private rewind(inbox: Inbox | undefined): void {
    clearTimeout(this.silence);
    this.owner = inbox && { inbox, next: this.committed, acked: new Set() };
    this.read();
  }

  private add(offset: number): void {
    const { owner } = this;
    owner?.inbox.add(
      { body: this.log[offset]! },
      (settlement) => {
        if (this.owner !== owner) return;
        if (settlement !== 'acked') return owner.inbox.closed ? undefined : this.add(offset);
        if (this.flaw === 'commits the highest ack')
          this.committed = Math.max(this.committed, offset);
        owner.acked.add(offset);
        while (owner.acked.delete(this.committed)) this.committed++;
        this.heardFromOwner();
      },
      () => this.owner === owner && this.heardFromOwner(),
    );
    this.heardFromOwner();
  }

  /** The server starts again from the committed offset if an owner that holds messages goes silent. */
  private heardFromOwner(): void {
    const { owner } = this;
    clearTimeout(this.silence);
    if (!owner || this.committed >= owner.next) return;
    this.silence = setTimeout(() => this.rewind(owner.inbox), 1.2 * owner.inbox.options.ackTimeout);
  }
}

export function logBroker(flaw?: Flaw): Broker {
  const streams = new Map<string, string[][]>();
  const groups = new Map<string, { partitions: Partition[]; members: Inbox[] }>();

  function logsOf(stream: string): string[][] {
    const logs = streams.get(stream) ?? Array.from({ length: PARTITIONS }, () => []);
    streams.set(stream, logs);
    return logs;
  }

  function groupOf(stream: string, name: string) {
    const partitions = logsOf(stream).map((log) => new Partition(log, flaw));
    const group = groups.get(`${stream}.${name}`) ?? { partitions, members: [] };
    groups.set(`${stream}.${name}`, group);
    return group;
  }

  function read(): void {
    for (const { partitions } of groups.values()) for (const each of partitions) each.read();
  }

  return createBroker(new BrokerLink('log'), {
    async publish(stream, messages) {
      for (const { id, key = id, body } of messages) {
        logsOf(stream)[createHash('sha256').update(key).digest()[0]! % PARTITIONS]!.push(body);
      }
      read();
    },
    async subscribe(inbox) {
      const { partitions, members } = groupOf(inbox.options.stream, inbox.options.group);
      const rebalance = () =>
        partitions.forEach((each, at) => each.assign(members[at % members.length]));
      members.push(inbox);
      inbox.onChange = read;
      rebalance();
      return {
        async close() {
          members.splice(members.indexOf(inbox), 1);
          rebalance();
        },
      };
    },
    backlog: async (stream, group) =>
      groupOf(stream, group).partitions.reduce(
        (sum, { log, committed }) => sum + log.length - committed,
        0,
      ),
    hasBeginning: async () => true,
  });
}
