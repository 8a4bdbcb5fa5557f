// The shapes of the API's answers, as far as the explorer selects them.

/**
 * @typedef {object} Column
 * @property {string} name
 * @property {string} path
 * @property {string} type
 * @property {"SCALAR" | "VECTOR" | "BINARY" | "BLOB" | "STRUCT" | "LIST" | "MAP"} kind
 * @property {boolean} nullable
 * @property {"LEGACY" | "V2" | null} blobEncoding
 * @property {string[] | null} [labels]
 * @property {number | null} [dimension]
 * @property {Column[]} [children] Absent below the depth that was asked for.
 */

/**
 * @typedef {object} Table
 * @property {string} name
 * @property {string | null} typedName
 * @property {string | null} branch
 * @property {number} version
 * @property {string} formatVersion
 * @property {number} rowCount
 * @property {number} [fragmentCount]
 * @property {Column[]} columns
 * @property {{ trackedBytes: number } | null} [storage]
 * @property {string | null} role A role reads only the latest version, and no history or storage.
 */

/** @typedef {{ name: string, kind: string | null, columns: string[], metric: string | null, unusedBecause: string | null }} Index */

/**
 * @typedef {object} Media
 * @property {number | null} [size]
 * @property {string | null} [mimeType]
 * @property {string | null} [url]
 * @property {string | null} [thumbnailUrl]
 * @property {string | null} [tileUrl] A small thumbnail, where `thumbnailUrl` is a large one.
 * @property {string | null} [base64]
 * @property {number | null} [width]
 * @property {number | null} [height]
 * @property {number | null} [duration]
 * @property {string} [__typename]
 * @property {string | null} [downloadUrl]
 * @property {string | null} [urlExpiresAt]
 * @property {string} [placement]
 * @property {number | null} [position]
 * @property {number | null} [blobId]
 * @property {string | null} [externalUri]
 */

/** @typedef {{ dimension: number, values: (number | null)[], norm?: number, min?: number, max?: number }} Vector */

/**
 * Each media and vector field is under an alias of its own.
 * @typedef {{ rowId: string, offset: number, values?: Record<string, unknown> | null, [alias: string]: any }} Row
 */

/**
 * @typedef {object} ApiError
 * @property {string} message
 * @property {(string | number)[]} [path]
 * @property {{ line: number, column: number }[]} [locations]
 * @property {{ code?: string, column?: string, position?: number }} [extensions]
 */

/**
 * @typedef {object} Reply
 * @property {string} query
 * @property {object} [variables]
 * @property {string} [api]
 * @property {any} data
 * @property {ApiError[]} errors
 * @property {{ reads: number, bytesRead: number, blobBytesRead: number, headBytesRead: number, indices?: string[] } | undefined} cost
 * @property {number} milliseconds
 */

/**
 * What a view's bytes read are set against.
 * @typedef {{ bytes: number, what: string }} Described
 */

/**
 * Tells the cost bar which requests made the view.
 * @typedef {(replies: Reply[], described?: Described) => void} Report
 */

/**
 * `show` draws a route. Its signal is aborted as soon as another route is wanted.
 * @typedef {object} View
 * @property {HTMLElement} element
 * @property {(route: import("./route.js").Route, signal: AbortSignal) => Promise<void>} show
 * @property {() => string[]} [rowIds] The rows on show, which a row's detail steps through.
 */

export {};
