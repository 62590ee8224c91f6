import { OutputParser } from "../../src/output/parser.js"

/** Parses text that arrives in pieces of these lengths, over and over. */
export function parseOutput(text, syntax, sizes = [text.length], cut = false) {
  const found = { reasoning: "", text: "", calls: [] }
  const parser = new OutputParser(syntax, {
    write(type, piece) {
      found[type] += piece
    },
    openCall: (name) => found.calls.push([name, ""]),
    appendCall(json) {
      found.calls.at(-1)[1] += json
    },
    closeCall() {},
  })
  const chars = [...text]
  for (let at = 0; chars.length > 0; at++) parser.push(chars.splice(0, sizes[at % sizes.length]).join(""))
  parser.end(cut)
  return found
}
