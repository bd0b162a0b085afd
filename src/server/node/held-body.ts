/** What `write` and `end` take after the chunk: an encoding, a callback, or both. */
export type WriteArguments = [chunk?: unknown, encoding?: unknown, callback?: unknown];

/** The part of a response's body that has been written but not yet let out. */
export class HeldBody {
  private readonly chunks: (string | Uint8Array)[] = [];
  bytes = 0;

  /** Keeps the chunk among these arguments, and returns their callback. */
  add([chunk, encoding, callback]: WriteArguments): (() => void) | undefined {
    if (typeof chunk === 'string') {
      this.keep(typeof encoding === 'string' ? Buffer.from(chunk, encoding as 'utf8') : chunk);
    } else if (chunk instanceof Uint8Array) {
      // The writer may use its buffer again, and a slice of a large one would keep all of it alive.
      this.keep(new Uint8Array(chunk));
    }
    const last = callback ?? encoding ?? chunk;
    return typeof last === 'function' ? (last as () => void) : undefined;
  }

  whole(): string | Uint8Array {
    if (this.chunks.length <= 1) return this.chunks[0] ?? '';
    return Buffer.concat(
      this.chunks.map((chunk) => (typeof chunk === 'string' ? Buffer.from(chunk) : chunk)),
    );
  }

  private keep(chunk: string | Uint8Array): void {
    this.chunks.push(chunk);
    this.bytes += Buffer.byteLength(chunk);
  }
}
