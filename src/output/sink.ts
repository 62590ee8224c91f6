import type { ChoiceWriter, OpenPart } from "../../adapters/stream/choice-writer.js"

/** Where a parser puts what it finds. */
export interface Sink {
  write(type: "text" | "reasoning", text: string): void
  openCall(name: string): void
  /** A piece of the open call's arguments, as JSON source text. */
  appendCall(json: string): void
  /** Not called for a call that was cut off. */
  closeCall(): void
}

export function sinkInto(choice: ChoiceWriter): Sink {
  let call: OpenPart | undefined
  return {
    write: (type, text) => choice.write(type, text),
    openCall(name) {
      call = choice.openCall({ name })
    },
    appendCall: (json) => call && choice.append(call, json),
    closeCall: () => call && choice.close(call),
  }
}
