// Buffers and views as bytes.

/** @type {(value: unknown) => value is ArrayBuffer | ArrayBufferView} */
export const isBufferSource = (value) => value instanceof ArrayBuffer || ArrayBuffer.isView(value);

/**
 * A view of the same memory, not a copy.
 * @type {(source: ArrayBuffer | ArrayBufferView) => Uint8Array}
 */
export const bytesOf = (source) =>
  ArrayBuffer.isView(source)
    ? new Uint8Array(source.buffer, source.byteOffset, source.byteLength)
    : new Uint8Array(source);
