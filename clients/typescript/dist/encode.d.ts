import type { FileContent } from "./requests.js";
export declare function encodeBody(fields: object): string;
export declare function encodeQuery(fields: object): string;
/** A Blob can be sent again by a retry, which a stream cannot. Any other object would be sent as "[object Object]". */
export declare function encodeFile(content: FileContent): Blob;
/** A template for a method and a path, which escapes each name. */
export declare function route(pieces: TemplateStringsArray, ...names: string[]): string;
/** Some routes serve a request with no scope as the owner's, so an unset variable must not reach them. */
export declare function checkScope(scope: string): string;
