// JavaScript drops or changes some values on their way into JSON or a URL. Those that would change a request's meaning
// are refused here.
import { invalid } from "./error.js";
export function encodeBody(fields) {
    refuseUnsetConditions(fields);
    return JSON.stringify(fields, refuseLostValues);
}
export function encodeQuery(fields) {
    const query = new URLSearchParams();
    for (const [name, value] of Object.entries(JSON.parse(encodeBody(fields)))) {
        if (value !== null)
            query.set(name, typeof value === "string" ? value : JSON.stringify(value));
    }
    return query.size > 0 ? `?${query}` : "";
}
const maxFileBytes = 512 * 2 ** 20;
/** A Blob can be sent again by a retry, which a stream cannot. Any other object would be sent as "[object Object]". */
export function encodeFile(content) {
    if (!(typeof content === "string" || content instanceof Blob || content instanceof ArrayBuffer || ArrayBuffer.isView(content))) {
        throw invalid("the content is not a file's", "Give a Blob, bytes or a string. In Node, fs.openAsBlob(path) opens a file.");
    }
    const file = content instanceof Blob ? content : new Blob([content]);
    if (file.size > maxFileBytes)
        throw invalid("the file is larger than the limit of 512 MiB", "Split it.");
    return file;
}
/** A template for a method and a path, which escapes each name. */
export function route(pieces, ...names) {
    return String.raw(pieces, ...names.map(segment));
}
function segment(name) {
    // A URL resolves dots even if they are escaped, and would lead to another route.
    if (typeof name !== "string" || /^\.{0,2}$/.test(name)) {
        throw invalid(`${JSON.stringify(name)} cannot be an id or a name in a URL`, 'Give a string other than "", "." and "..".');
    }
    return encodeURIComponent(name.toWellFormed());
}
/** Some routes serve a request with no scope as the owner's, so an unset variable must not reach them. */
export function checkScope(scope) {
    if (typeof scope !== "string" || scope === "") {
        throw invalid(`the scope is ${JSON.stringify(scope)}`, 'Say whose memories these are, as in { scope: "ada" }.');
    }
    return scope;
}
function refuseUnsetConditions({ where, filter }) {
    JSON.stringify([where ?? null, filter ?? null], (key, value) => {
        if (value !== undefined)
            return value;
        throw invalid(`the condition on ${JSON.stringify(key)} is undefined`, "Give it a value, or leave the key out to match more.");
    });
}
/** JSON would turn these into null, which means "leave it out" or "remove it". */
function refuseLostValues(key, value) {
    const given = this[key];
    if ((typeof given === "number" || given instanceof Date) && !Number.isFinite(Number(given))) {
        throw invalid(`${JSON.stringify(key)} is ${given}`, "Give a finite number, or a valid date.");
    }
    return value;
}
