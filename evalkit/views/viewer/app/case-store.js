// One set of cases. Its index comes first, then all the texts, and a case's details only when it is opened.
import { folded } from "app/search.js";

const CHUNKS_AT_ONCE = 4;

export class CaseStore {
  index = null;
  /** For each case, once its chunk is read: its question, gold answers, each column's replies, and words to search. */
  texts = [];
  hasAllTexts = false;
  error = null;
  #parts;
  #chunks = new Map();
  #details = { chunk: null, promise: null };
  #positions = null;
  #loading = null;

  constructor(set, parts) {
    this.set = set;
    this.#parts = parts;
  }

  /** Read the index and all the texts. `onProgress` is called after the first, and at the end. */
  load(onProgress) {
    this.#loading ??= this.#load(onProgress)
      .catch((error) => (this.error = error.message))
      .then(onProgress);
  }

  async #load(onProgress) {
    this.index = await this.#parts.json(this.set.index);
    onProgress();
    const waiting = [...this.set.chunks.keys()];
    const work = async () => {
      while (waiting.length) await this.#readChunk(waiting.shift());
    };
    await Promise.all(Array.from({ length: CHUNKS_AT_ONCE }, work));
    this.hasAllTexts = true;
  }

  #readChunk(chunk) {
    if (!this.#chunks.has(chunk)) {
      const reading = this.#parts.json(this.set.chunks[chunk][0]).then((rows) =>
        rows.forEach(([question, gold, further, replies], n) => {
          const position = chunk * this.set.chunkSize + n;
          const words = folded([this.index.ids[position], question, ...gold, further, ...replies.flat()].join("\n"));
          this.texts[position] = { question, gold, replies, words };
        }),
      );
      this.#chunks.set(chunk, reading);
    }
    return this.#chunks.get(chunk);
  }

  #chunkOf(position) {
    return Math.floor(position / this.set.chunkSize);
  }

  /** Read these cases' texts ahead of the others. */
  readTexts(positions) {
    return Promise.all(positions.map((position) => this.#readChunk(this.#chunkOf(position))));
  }

  positionOf(id) {
    this.#positions ??= new Map(this.index.ids.map((own, position) => [own, position]));
    return this.#positions.get(id);
  }

  /** Whether something of `index.flags` is true of a case in a column, as a test of the case's position. */
  has(flag, column) {
    const bit = 2 ** this.index.flags.indexOf(flag);
    const { flags } = this.index.columns[column];
    return (position) => Boolean(flags?.[position] & bit);
  }

  /** All that is known of a case. */
  async open(position) {
    const chunk = this.#chunkOf(position);
    if (this.#details.chunk !== chunk) this.#details = { chunk, promise: this.#parts.json(this.set.chunks[chunk][1]) };
    const earlier = [];
    for (let turn = this.index.previous[position]; turn !== undefined; turn = this.index.previous[turn]) earlier.unshift(turn);
    const [{ cases, passages }] = await Promise.all([this.#details.promise, this.readTexts([...earlier, position])]);
    const details = cases[position % this.set.chunkSize];
    const pictures = (details.pictures ?? []).map(async ([document, page, file]) => {
      const entry = file && this.set.pictures[file];
      return { document, page, address: entry && (await this.#parts.picture(entry)), path: entry?.path };
    });
    return { ...details, ...this.texts[position], position, earlier, passages, pictures: await Promise.all(pictures) };
  }
}
