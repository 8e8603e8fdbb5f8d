import type { TextMatch } from "./protocol.js";

/** A string matches any substring, ignoring case, unless `exact` is set. */
export type Text = string | RegExp;

export interface TextOptions {
  /** Matches the whole text, case-sensitively. */
  exact?: boolean;
}

export function toTextMatch(text: Text, { exact = false }: TextOptions = {}): TextMatch {
  if (typeof text === "string") return exact ? { exact: text } : { contains: text };
  // The server's regular expressions take flags inline, and support only these three.
  const flags = text.flags.replace(/[^ims]/g, "");
  return { regex: flags ? `(?${flags})${text.source}` : text.source };
}
