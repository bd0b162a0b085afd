import { fieldOf, textOf } from '../../core/thrown.js';

interface MulterFile {
  readonly fieldname: string;
  readonly originalname: string;
  readonly size: number;
  /** Absent for a file that went to disk. */
  readonly buffer?: Buffer;
}

/** What `@fastify/multipart` puts in the body with `attachFieldsToBody`. It also refers back to the whole form. */
interface FastifyPart {
  readonly fieldname: string;
  readonly filename?: string;
  readonly value?: unknown;
  /** Its `toBuffer` gives this too, but would wait for a file that the application has streamed away. */
  readonly _buf?: Buffer | null;
}

interface ParsedRequest {
  body?: unknown;
  file?: unknown;
  files?: unknown;
  isMultipart?: () => boolean;
}

/** A parsed body with its form's files, as plain data. Two different uploads are two requests. */
export function withUploads(request: ParsedRequest): unknown {
  const { body, file, files } = request;
  if (request.isMultipart?.()) return fastifyForm(body);
  if (!file && !files) return body;
  // Multer, which Nest uses too, keeps the files beside the fields.
  const uploads = [file, ...Object.values(files ?? {}).flat()]
    .filter((upload): upload is MulterFile => textOf(upload, 'originalname') !== undefined)
    .map(({ fieldname, originalname, size, buffer }) => [fieldname, originalname, size, buffer]);
  return uploads.length > 0 ? [body, uploads] : body;
}

function fastifyForm(body: unknown): unknown {
  const parts = Object.values(body ?? {}).flat();
  if (!parts.every((part): part is FastifyPart => fieldOf(part, 'fields') === body)) return body;
  return parts.map(({ fieldname, filename, value, _buf }) => [fieldname, filename, value, _buf]);
}
