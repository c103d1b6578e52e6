// Markdown as elements. marked only reads the text into tokens, and what is built from them is chosen here: HTML stays
// text, a link may lead only to the web or to mail, and an image is a link to it, so that showing a reply loads nothing.

import { Lexer } from "../third_party/marked/marked.esm.js";
import { h } from "./dom.js";

/** @import { MarkedToken, Token, Tokens } from "../third_party/marked/marked.esm.js" */
/** @import { Leaf } from "./dom.js" */

/** @type {Record<string, string>} */
const entities = { amp: "&", lt: "<", gt: ">", quot: '"', apos: "'", nbsp: "\u00a0" };

/** @param {string} text */
const decoded = (text) => text.replace(/&(amp|lt|gt|quot|apos|nbsp);/g, (_, name) => entities[name]);

/** @param {string} text */
export function markdown(text) {
  try {
    return h("div", { class: "markdown", dir: "auto" }, build(Lexer.lex(text, { gfm: true, breaks: true })));
  } catch (error) {
    if (!(error instanceof RangeError)) throw error;
    return h("p", { class: "words", dir: "auto" }, text); // nested too deeply to be meant as Markdown
  }
}

/** @type {(tokens?: Token[]) => Leaf[]} */
const build = (tokens = []) => tokens.flatMap((token) => element(/** @type {MarkedToken} */ (token)));

/**
 * @param {MarkedToken} token
 * @returns {Leaf | Leaf[]}
 */
function element(token) {
  switch (token.type) {
    case "space":
    case "def":
      return null;
    case "text":
      return token.tokens ? build(token.tokens) : decoded(token.text);
    case "escape":
      return token.text;
    case "paragraph":
      return h("p", {}, build(token.tokens));
    case "heading":
      return h(token.depth < 3 ? "h3" : "h4", {}, build(token.tokens));
    case "strong":
    case "em":
    case "del":
    case "blockquote":
      return h(token.type, {}, build(token.tokens));
    case "br":
    case "hr":
      return h(token.type);
    case "codespan":
      return h("code", {}, token.text);
    case "code":
      return h("pre", { tabindex: 0, dir: "ltr" }, token.text);
    case "list":
      return h(token.ordered ? "ol" : "ul", { start: token.ordered && token.start }, build(token.items));
    case "list_item":
      return h("li", {}, build(token.tokens));
    case "checkbox":
      return token.checked ? "☑ " : "☐ ";
    case "table":
      return table(token);
    case "link":
      return link(token, build(token.tokens));
    case "image":
      return link(token, [`Image: ${token.text || token.href}`]);
    default:
      return token.block ? h("p", { class: "words" }, token.raw.trim()) : token.raw;
  }
}

/**
 * @param {Tokens.Link | Tokens.Image} token
 * @param {Leaf[]} label
 */
function link(token, label) {
  const target = URL.parse(decoded(token.href));
  if (!target || !["http:", "https:", "mailto:"].includes(target.protocol)) return token.raw;
  return h("a", { href: target.href, title: target.href, target: "_blank", rel: "noopener noreferrer" }, label);
}

/** @param {Tokens.Table} token */
function table({ header, rows }) {
  const cell = (/** @type {Tokens.TableCell} */ { header, align, tokens }) =>
    h(header ? "th" : "td", { class: align }, build(tokens));
  const row = (/** @type {Tokens.TableCell[]} */ cells) => h("tr", {}, cells.map(cell));
  return h("div", { class: "table", tabindex: 0 }, h("table", {}, h("thead", {}, row(header)), h("tbody", {}, rows.map(row))));
}
