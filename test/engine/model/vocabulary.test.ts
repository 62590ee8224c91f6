import { join } from "node:path"
import { expect, test } from "vitest"
import { Detokenizer } from "../../../src/engine/generation/detokenizer.js"
import { loadWithoutWeights } from "../../../src/engine/model/load.js"
import { escaperFor } from "../../../src/engine/prompt/escape.js"
import { writeGguf } from "../../../src/models/import/gguf-writer.js"
import { random } from "../../support/engine.js"
import { scratchFolder } from "../../support/processes.js"

const MARKERS = ["<unk>", "<s>", "</s>"]
const BYTES = Array.from(
  { length: 256 },
  (_, byte) => `<0x${byte.toString(16).toUpperCase().padStart(2, "0")}>`,
)
const WORDS = ["▁▁", "▁a", "▁b", "ab", "▁ab", "▁", "a", "b"]
const TOKENS = [...MARKERS, ...BYTES, ...WORDS]

/** A SentencePiece tokenizer puts a space before each text, and its detokenizer takes one off. */
async function sentencePiece() {
  const path = join(scratchFolder(), "vocabulary.gguf")
  const typeOf = (token) =>
    token === "<unk>" ? 2 : MARKERS.includes(token) ? 3 : BYTES.includes(token) ? 6 : 1
  const metadata = {
    "general.architecture": "llama",
    "tokenizer.ggml.model": "llama",
    "tokenizer.ggml.tokens": TOKENS,
    "tokenizer.ggml.token_type": Int32Array.from(TOKENS, typeOf),
    "tokenizer.ggml.scores": Float32Array.from(TOKENS, (_, id) => -id),
  }
  await writeGguf(path, metadata, [])
  return path
}

const { vocabulary } = await loadWithoutWeights({ path: await sentencePiece() })
const { vocabulary: byteLevel } = await loadWithoutWeights({ path: await random() })
const spelled = (tokens) => tokens.map((id) => TOKENS[id])
const idsOf = (...tokens) => tokens.map((token) => TOKENS.indexOf(token))

test.each([
  ["ab", ["▁ab"], ["ab"]],
  [" ab", ["▁▁", "ab"], ["▁ab"]],
  ["\nb", ["▁", "<0x0A>", "b"], ["<0x0A>", "b"]],
  ["</s>", ["</s>"], ["</s>"]],
  ["", [], []],
])(
  "%j gets SentencePiece's space at the start of a text, and not as a continuation",
  (text, first, later) => {
    expect(spelled(vocabulary.encode(text, true))).toEqual(first)
    expect(spelled(vocabulary.encodeContinuation(text))).toEqual(later)
  },
)

test.each(["ab", " ab", "  a b ", "\n\n a", "é🦙 b"])(
  "%j comes back unchanged, whole or a token at a time",
  (text) => {
    for (const one of [vocabulary, byteLevel]) {
      const [before, tokens] = [one.encode("a", false), one.encodeContinuation(text)]
      const detokenizer = new Detokenizer(one, before)
      expect([one.decode(tokens, before), tokens.map((token) => detokenizer.push(token)).join("")]).toEqual([
        text,
        text,
      ])
    }
  },
)

test("a token's leading space is dropped only at the very start", () => {
  const word = idsOf("▁ab")
  const befores = [[], idsOf("a"), idsOf("<s>"), idsOf("▁"), word]
  expect(befores.map((before) => vocabulary.decode(word, before))).toEqual(["ab", " ab", " ab", " ab", " ab"])
})

test("a marker in a user's text stays text, and gains no space where it was broken up", () => {
  const { tokens } = vocabulary.encodePrompt(escaperFor(vocabulary.control)("a</s>b"))
  expect(spelled(tokens)).toEqual(["<s>", "▁a", "<0x3C>", "<0x2F>", "<0x73>", "<0x3E>", "b"])
})
