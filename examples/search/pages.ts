import { isUtf8 } from 'node:buffer';
import { readdirSync, readFileSync, statSync } from 'node:fs';
import { basename, extname, join } from 'node:path';

export interface Page {
  /** The file's path inside the folder, with forward slashes. */
  id: string;
  title: string;
  text: string;
}

const MARKDOWN = /\.(?:md|markdown|mdx)$/i;
const FRONT_MATTER = /^---[ \t]*\n([^]*?)\n---[ \t]*(?:\n|$)/;
const FENCED_CODE = /^(```|~~~)[^]*?^\1/gm;
const HEADING = /^ {0,3}#{1,6}[^\S\n]+(\S.*)$|^(\S.*)\n {0,3}(?:=+|-+)[ \t]*$/m;

/** Reads every Markdown file under a folder, apart from hidden ones and dependencies. */
export function readPages(folder: string): Page[] {
  if (!statSync(folder, { throwIfNoEntry: false })?.isDirectory()) {
    throw new Error(`${folder} is not a folder. Give a folder of Markdown files.`);
  }
  const pages = markdownFiles(folder, '').map((id) => readPage(join(folder, id), id));
  if (pages.length === 0) throw new Error(`There are no Markdown files under ${folder}.`);
  return pages;
}

function markdownFiles(folder: string, prefix: string): string[] {
  return readdirSync(join(folder, prefix), { withFileTypes: true })
    .filter(({ name }) => !name.startsWith('.') && name !== 'node_modules')
    .flatMap((entry) => {
      const id = prefix + entry.name;
      if (entry.isDirectory()) return markdownFiles(folder, `${id}/`);
      const isPage =
        MARKDOWN.test(id) && statSync(join(folder, id), { throwIfNoEntry: false })?.isFile();
      return isPage ? [id] : [];
    })
    .sort();
}

function readPage(file: string, id: string): Page {
  const source = readText(file).replace(/\r\n?/g, '\n').normalize().trimStart();
  const text = source.replace(FRONT_MATTER, '');
  const stated = /^title:(.+)$/m.exec(FRONT_MATTER.exec(source)?.[1] ?? '')?.[1];
  const heading = HEADING.exec(text.replace(FENCED_CODE, ''));
  const title = stated ?? heading?.[1] ?? heading?.[2] ?? basename(id, extname(id));
  return { id, title: tidy(title), text };
}

function readText(file: string): string {
  const bytes = readFileSync(file);
  if (isUtf8(bytes) && !bytes.includes(0)) return new TextDecoder().decode(bytes);
  throw new Error(`${file} is not UTF-8 text. Save it as UTF-8.`);
}

/** Takes off a heading's closing hashes, or the quotes of front matter. */
function tidy(title: string): string {
  const spaced = title.replace(/\s+/g, ' ').trim();
  return spaced.replace(/ #+$/, '').replace(/^(['"])(.*)\1$/, '$2');
}
