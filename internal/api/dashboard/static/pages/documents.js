// Documents: bringing files in, the list of them, and one as its passages.

import { get } from "../lib/api.js";
import { ask } from "../lib/dialog.js";
import { h, slot } from "../lib/dom.js";
import { askToErase } from "../lib/erasure.js";
import { counted, percent } from "../lib/format.js";
import { icon } from "../lib/icons.js";
import { memoryList } from "../lib/memory.js";
import { href, place } from "../lib/place.js";
import { dismissUpload, startUploads, uploadNews, uploadsHere } from "../lib/uploads.js";
import { action, badge, card, heading, iconButton, meter, notice, prose, select, when } from "../lib/widgets.js";

/** @import { Ingested, Progress } from "../lib/api.js" */
/** @import { Card } from "../lib/memory.js" */
/** @import { Visit } from "../lib/place.js" */
/** @import { Upload } from "../lib/uploads.js" */

/**
 * @typedef {{ name: string, label: string, format: string, chunks: number, is_complete: boolean, ingested_at: string }} Stored
 * @typedef {{ documents: Stored[], next_cursor: string | null }} Listing
 * @typedef {{ label: string, has_more: boolean, passages: Card[] }} Passages
 */

const passagesInPage = 30;

/** @param {Visit} visit */
export async function documentsPage(visit) {
  const { params, signal, kept } = visit;
  const name = params.get("name");
  if (name) return documentPage(name, visit);

  const { scope } = place();
  const showMore = () => {
    kept.pages = (kept.pages ?? 1) + 1;
    return refresh();
  };
  const list = slot((/** @type {Listing} */ listing) => documentList(listing, refresh, showMore));
  async function refresh() {
    /** @type {Listing} */
    const listing = { documents: [], next_cursor: null };
    for (let page = 0; page === 0 || (listing.next_cursor && page < (kept.pages ?? 1)); page++) {
      /** @type {Listing} */
      const { documents, next_cursor } = await get("/documents", { scope, cursor: listing.next_cursor }, signal);
      listing.documents.push(...documents);
      listing.next_cursor = next_cursor;
    }
    list.show(listing);
  }
  const uploads = slot(uploadList, { role: "status" });
  uploadNews.addEventListener("progress", () => uploads.show(uploadsHere()), { signal });
  uploadNews.addEventListener("ended", refresh, { signal });
  uploads.show(uploadsHere());
  await refresh();

  const lead = "Files are split into passages, which search and chat find like any other memory.";
  return h("div", { class: "page narrow" }, heading("Documents", lead), dropZone(), uploads.node, list.node);
}

function dropZone() {
  const input = h("input", { id: "files", type: "file", multiple: true, hidden: true });
  input.addEventListener("change", () => {
    startUploads([...(input.files ?? [])]);
    input.value = "";
  });
  const zone = h(
    "div",
    { class: "drop-zone" },
    h("button", { class: "primary", onclick: () => input.click() }, icon("plus"), "Add files"),
    h("p", { class: "note" }, prose("Or drop them here. For a folder, or to keep up with changes, use `hexis ingest FOLDER`.")),
    input,
  );
  for (const type of /** @type {const} */ (["dragover", "dragleave", "drop"])) {
    zone.addEventListener(type, (event) => {
      event.preventDefault();
      zone.classList.toggle("over", type === "dragover");
      if (type === "drop") startUploads([...(event.dataTransfer?.files ?? [])]);
    });
  }
  return zone;
}

/** @param {Upload[]} uploads */
function uploadList(uploads) {
  const rows = uploads.map((upload) => {
    const { file, reading, progress, result, problem } = upload;
    const isFilesFault = problem?.code === "unreadable" || problem?.code === "invalid";
    const retry = !isFilesFault && h("button", { onclick: () => startUploads([file], reading) }, "Try again");
    const state = problem ? notice(problem, "error", retry) : result ? outcome(result) : underWay(file, progress);
    const reread =
      (isFilesFault || result?.notes?.some((note) => note.includes(" --"))) &&
      h(
        "div",
        { class: "actions" },
        action("Read it another way…", () => askHowToRead(upload), { class: "quiet undo" }),
      );
    return h(
      "li",
      {},
      h("div", {}, h("bdi", {}, file.name), state, reread),
      (result || problem) && iconButton("close", "Dismiss", () => dismissUpload(upload)),
    );
  });
  return rows.length > 0 && card("Uploads", h("ul", { class: "rows uploads" }, rows));
}

/**
 * @param {File} file
 * @param {Progress} [progress]
 */
function underWay(file, progress) {
  const share = progress?.total && progress.stage !== "reading" ? progress.done / progress.total : 0;
  const words = { sending: `Sending, ${percent(share)}`, reading: "Reading", storing: `Storing its passages, ${percent(share)}` };
  return [h("p", { class: "note" }, progress ? words[progress.stage] : "Waiting"), meter(file.name, share)];
}

/** @param {Ingested} result */
function outcome({ status, notes, chunks_added, chunks_kept, chunks_superseded }) {
  const changes = [
    counted(chunks_added, "new passage"),
    chunks_kept > 0 && `${chunks_kept} unchanged`,
    chunks_superseded > 0 && `${chunks_superseded} no longer in it`,
  ];
  const summary =
    status === "unchanged" ? "Nothing has changed since last time." : `Stored: ${changes.filter(Boolean).join(", ")}.`;
  return [h("p", { class: "note" }, summary), ...(notes ?? []).map((message) => notice({ message }))];
}

/**
 * Offers the choices that `hexis ingest` has as flags, which are what a reader's notes and errors point to.
 * @param {Upload} upload
 */
async function askHowToRead({ file, reading }) {
  const asked = location.href;
  /** @type {string[]} */
  const formats = await get("formats");
  if (location.href !== asked) return;
  /** @type {(name: "format" | "date_order", options: [string, string][]) => HTMLSelectElement} */
  const choice = (name, options) => select([["", "Tell from the file"], ...options], reading[name] ?? "", () => {}, { name });
  const format = choice(
    "format",
    formats.map((name) => [name, name]),
  );
  const order = choice("date_order", Object.entries({ dmy: "Day first", mdy: "Month first", ymd: "Year first" }));
  const encoding = h("input", { name: "encoding", value: reading.encoding, autocomplete: "off", autocapitalize: "none" });
  const secrets = h("input", { type: "checkbox", checked: reading.keep_secrets });
  const confirm = async () =>
    startUploads([file], {
      format: format.value,
      encoding: encoding.value.trim(),
      date_order: order.value,
      keep_secrets: secrets.checked,
    });
  ask(
    { title: "Read it another way", verb: "Read", confirm },
    h("p", {}, h("bdi", {}, file.name)),
    h("label", {}, "Format", format),
    h("label", {}, "Encoding, such as shift_jis (optional)", encoding),
    h("label", {}, "Date order, for a chat", order),
    h("label", { class: "choice" }, secrets, "Keep secrets: do not redact tokens, passwords and keys"),
  );
}

/**
 * @param {Listing} listing
 * @param {() => unknown} refresh
 * @param {() => Promise<unknown>} showMore
 */
function documentList({ documents, next_cursor }, refresh, showMore) {
  if (documents.length === 0) return h("p", { class: "muted" }, "This scope has no documents yet.");
  const rows = documents.map(({ name, label, format, chunks, is_complete, ingested_at }) =>
    h(
      "li",
      {},
      h(
        "div",
        {},
        h("a", { href: href("documents", { name }), title: name }, h("bdi", {}, label)),
        h(
          "div",
          { class: "byline" },
          h("span", {}, format),
          h("span", {}, counted(chunks, "passage")),
          when(ingested_at),
          !is_complete && badge("Not read to the end", "warning"),
        ),
      ),
      action("Erase…", () => askToErase({ kind: "document", name }, refresh), { class: "quiet danger" }),
    ),
  );
  return card("Stored", h("ul", { class: "rows documents" }, rows), next_cursor && action("Show more", showMore, { id: "more" }));
}

/**
 * @param {string} name
 * @param {Visit} visit
 */
async function documentPage(name, { signal, kept }) {
  const showMore = () => {
    kept.pages = (kept.pages ?? 1) + 1;
    return refresh();
  };
  const all = h("a", { class: "button", href: href("documents") }, "All documents");
  const content = slot(
    (/** @type {Passages} */ { label, has_more, passages }) => [
      heading(label, "Its passages, in order. Open one to correct, forget or erase it.", all.cloneNode(true)),
      memoryList(passages),
      has_more && action("Show more", showMore, { id: "more" }),
    ],
    { class: "page narrow" },
  );
  /** @type {() => Promise<void>} */
  const refresh = async () =>
    content.show(await get("passages", { scope: place().scope, name, limit: passagesInPage * (kept.pages ?? 1) }, signal));
  await refresh();
  return content.node;
}
