// Files on their way in, one at a time. They belong to no page, so they go on while the user looks at another.

import { upload } from "./api.js";
import { holdWindow } from "./dom.js";
import { place } from "./place.js";
import { asProblem } from "./widgets.js";

/** @import { Ingested, Problem, Progress } from "./api.js" */
/**
 * @typedef {{ file: File, brain: string, scope: string, dateOrder?: string,
 *   progress?: Progress, result?: Ingested, problem?: Problem }} Upload
 */

/** @type {Upload[]} */
let all = [];
let queue = Promise.resolve();

/** It sends "progress", and "ended" when a file has been stored or has failed. */
export const uploadNews = new EventTarget();

/** The uploads to the brain and scope on show. */
export function uploadsHere() {
  const here = place();
  return all.filter(({ brain, scope }) => brain === here.brain && scope === here.scope);
}

/**
 * @param {File[]} files
 * @param {string} [dateOrder] for a chat whose dates can be read in two ways
 */
export function startUploads(files, dateOrder) {
  const { brain, scope } = place();
  const isSentAgain = (/** @type {Upload} */ { file, result, problem }) =>
    (result || problem) && files.some(({ name }) => name === file.name);
  all = all.filter((earlier) => !isSentAgain(earlier));
  for (const file of files) {
    const next = { file, brain, scope, dateOrder };
    all.push(next);
    queue = holdWindow(queue.then(() => send(next)));
  }
  uploadNews.dispatchEvent(new Event("progress"));
}

/** @param {Upload} ended */
export function dismissUpload(ended) {
  all = all.filter((other) => other !== ended);
  uploadNews.dispatchEvent(new Event("progress"));
}

/** @param {Upload} item */
async function send(item) {
  try {
    item.result = await upload(item, (progress) => {
      item.progress = progress;
      uploadNews.dispatchEvent(new Event("progress"));
    });
  } catch (error) {
    item.problem = asProblem(error);
  }
  uploadNews.dispatchEvent(new Event("progress"));
  uploadNews.dispatchEvent(new Event("ended"));
}
