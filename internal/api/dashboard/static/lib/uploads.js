// Files on their way in, one at a time. They belong to no page, so they go on while the user looks at another.

import { upload } from "./api.js";
import { holdWindow } from "./dom.js";
import { place } from "./place.js";
import { asProblem } from "./widgets.js";

/** @import { Ingested, Problem, Progress, Reading } from "./api.js" */
/**
 * @typedef {{ file: File, brain: string, scope: string, reading: Reading,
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
 * @param {Reading} reading what is not to be guessed
 */
export function startUploads(files, reading = {}) {
  const { brain, scope } = place();
  const sentAgain = uploadsHere().filter(
    ({ file, result, problem }) => (result || problem) && files.some(({ name }) => name === file.name),
  );
  all = all.filter((earlier) => !sentAgain.includes(earlier));
  for (const file of files) {
    const next = { file, brain, scope, reading };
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
