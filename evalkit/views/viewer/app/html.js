// The tag that every component is written with. It makes text nodes, never markup, of whatever is filled in.
import htm from "htm";
import { h } from "preact";

// Control characters, and those that would reorder the text around them.
const UNSEEN = /[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]/g;

function spelledOut(character) {
  const code = character.charCodeAt(0);
  return code < 0x100 ? `\\x${code.toString(16).padStart(2, "0")}` : `\\u${code.toString(16)}`;
}

function visible(child) {
  if (Array.isArray(child)) return child.map(visible);
  return typeof child === "string" ? child.replace(UNSEEN, spelledOut) : child;
}

export const html = htm.bind((type, props, ...children) => h(type, props, ...children.map(visible)));
