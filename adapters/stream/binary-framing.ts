/**
 * Adapters read and write streams as text. Where a protocol's stream is binary, this converts between its text form
 * and its bytes, at the socket.
 */
export interface BinaryFraming {
  /** `text` holds whole events. */
  encode(text: string): Uint8Array
  /** The text of an event that clients skip. */
  readonly filler: string
  /** For one body. It returns the text of the events that each read completes. */
  createDecoder(): (bytes: Uint8Array) => string
}
