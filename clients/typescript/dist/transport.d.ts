export interface ClientOptions {
    /** By default `HEXIS_HTTP_URL`, or else 127.0.0.1 at `HEXIS_HTTP_PORT` or 43817. */
    url?: string | undefined;
    /** By default `HEXIS_BRAIN`, or else the server's own. */
    brain?: string | undefined;
    /** Sent with every request, such as a reverse proxy's `Authorization`. */
    headers?: Record<string, string> | undefined;
    /** How many times to try again after a passing failure; 3 by default. */
    retries?: number | undefined;
    /** Milliseconds for each attempt; 60,000 by default. */
    timeout?: number | undefined;
    fetch?: ((url: string, init: RequestInit) => Promise<Response>) | undefined;
}
export interface CallOptions {
    /** Ends the call, and any wait for a retry. The call then rejects with the signal's reason. */
    signal?: AbortSignal | undefined;
}
export interface WriteOptions extends CallOptions {
    /** Makes it safe to repeat the whole call within 24 hours. The client's own retries are safe without it. */
    idempotency_key?: string | undefined;
}
export declare class Transport {
    #private;
    constructor(options: ClientOptions);
    /** A route is a method and a path under /api/v1/. The fields go in the body of a POST or a PATCH, and otherwise in the query. */
    read<T>(route: string, { signal, ...fields }: CallOptions & Record<string, unknown>): Promise<T>;
    /** Every attempt has the same key, so the server carries out only one. */
    write<T>(route: string, { signal, idempotency_key, ...fields }: WriteOptions & Record<string, unknown>): Promise<T>;
    /** The file is the body, and the fields go in the query. */
    upload<T>(route: string, file: Blob, { signal, ...fields }: CallOptions & Record<string, unknown>): Promise<T>;
}
/** Undefined if the text is not JSON. */
export declare function parseJson(text: string): unknown;
