// Reading the compressed parts that `viewer/packing.py` put inside the page, or in a folder beside it.

const isRead = new Promise((resolve) => {
  if (document.readyState === "loading") addEventListener("DOMContentLoaded", resolve);
  else resolve();
});

function bytesOf(base64) {
  if (Uint8Array.fromBase64) return Uint8Array.fromBase64(base64);
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let n = 0; n < text.length; n++) bytes[n] = text.charCodeAt(n);
  return bytes;
}

export class Parts {
  #folder;
  #arrived = new Map();

  constructor(folder) {
    this.#folder = folder;
    window.evalkitPart = (name, base64) => this.#arrived.set(name, base64);
  }

  async json(name) {
    const base64 = await (this.#folder ? this.#beside(name) : this.#inside(name));
    const stream = new Blob([bytesOf(base64)]).stream().pipeThrough(new DecompressionStream("gzip"));
    return new Response(stream).json();
  }

  /** The address of a picture, from its entry in the page's data. */
  async picture({ part, path }) {
    if (part) return `data:image/jpeg;base64,${await this.#inside(part)}`;
    return `./${path.split("/").map(encodeURIComponent).join("/")}`;
  }

  async #inside(name) {
    await isRead;
    const element = document.getElementById(`part-${name}`);
    if (!element) throw new Error("This file is cut off, so its cases cannot be shown. Copy it again.");
    return element.textContent;
  }

  #beside(name) {
    const script = document.createElement("script");
    const missing = `This page keeps its cases in the folder ${this.#folder}, which must be beside it. Copy the two together.`;
    return new Promise((resolve, reject) => {
      script.onload = () => {
        resolve(this.#arrived.get(name));
        this.#arrived.delete(name);
        script.remove();
      };
      script.onerror = () => reject(new Error(missing));
      script.src = `./${this.#folder}/${name}.js`;
      document.head.append(script);
    });
  }
}
