// Searching by words, in any order, whatever their letter case and accents.

const ACCENTS = /[\u0300-\u036f]/g;
const NOT_ASCII = /[^\x00-\x7f]/;
// Letters that Unicode does not take apart, and the quotes that a word processor puts in.
const PLAIN = { đ: "d", ß: "ss", ø: "o", ł: "l", ı: "i", æ: "ae", œ: "oe", ς: "σ", "’": "'", "“": '"', "”": '"' };
const NOT_PLAIN = new RegExp(`[${Object.keys(PLAIN).join("")}]`, "g");

export function folded(text) {
  if (!NOT_ASCII.test(text)) return text.toLowerCase();
  return text
    .normalize("NFKD")
    .toLowerCase()
    .replace(ACCENTS, "")
    .replace(NOT_PLAIN, (letter) => PLAIN[letter]);
}

/** What a text must hold in order to match: each word, and each phrase that is in double quotes. */
export function termsOf(query = "") {
  const terms = [...folded(query).matchAll(/"([^"]*)"|[^\s"]+/g)].map(([word, phrase]) => phrase ?? word);
  // The longest first, since it is the likeliest to rule a case out.
  return terms.filter((term) => term.trim()).sort((a, b) => b.length - a.length);
}
