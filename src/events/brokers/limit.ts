import { integer } from '../../core/options.js';
import { MAX_MESSAGE_BYTES } from '../limits.js';
import type { SubscriptionLimit } from './broker.js';

const DEFAULT_BYTES = 16_000_000;
const sizeRule = integer(1);

/** What a member may hold. Servers count messages, so it also says how many of the recent size fit its bytes. */
export class Limit {
  bytes = DEFAULT_BYTES;
  /** The mean size in the last sample. Until there is one, it expects the worst. */
  private messageBytes = MAX_MESSAGE_BYTES;
  private sample = { messages: 0, bytes: 0 };

  constructor(private messages: number) {}

  /** Says whether anything changed. */
  set({ messages = this.messages, bytes = this.bytes }: SubscriptionLimit): boolean {
    if (messages === this.messages && bytes === this.bytes) return false;
    [this.messages, this.bytes] = [
      sizeRule(messages, 'limit: messages'),
      sizeRule(bytes, 'limit: bytes'),
    ];
    return true;
  }

  /** How many more messages fit, beside so many of so many bytes. With none, at least one does. */
  room(messages: number, bytes: number): number {
    const bySize = Math.ceil((this.bytes - bytes) / this.messageBytes);
    return Math.max(0, Math.min(this.messages - messages, bySize));
  }

  /** Notes the size of a message. Large ones end a sample early, so that a change to them is soon seen. */
  measure(bytes: number): void {
    const { sample } = this;
    sample.messages++;
    sample.bytes += bytes;
    if (sample.messages < this.room(0, 0) && sample.bytes < this.bytes / 2) return;
    this.messageBytes = Math.max(1, sample.bytes / sample.messages);
    this.sample = { messages: 0, bytes: 0 };
  }
}
