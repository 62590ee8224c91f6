import { expect, test } from "vitest"
import { NativeGrammar } from "../../../src/engine/llama/grammar.js"
import { scripted } from "../../support/engine.js"
import { loadInProcess } from "../../support/in-process.js"

const PIECES = [
  '{"',
  '{"a',
  '{"b"',
  " {",
  " a",
  " ab",
  "ab",
  "abc",
  "é",
  "éa",
  "è",
  "èa",
  "語",
  "語言",
  "😀",
  "😀a",
]
const { model } = await loadInProcess(await scripted([...PIECES, Uint8Array.of(0xe8, 0xaa)]))
const { tokenizer } = model.native
const all = Array.from({ length: tokenizer.size }, (_, token) => token)

// A long list is settled by its tokens' first characters, where a short one is tried token by token.
test.each([
  'root ::= " "? "{\\"a"',
  "root ::= [^é]+",
  'root ::= ("語" | "😀" | "a") [^a]*',
  'root ::= "ab"?',
  `root ::= <[${tokenizer.size - 10}]>`,
])("a long list of tokens gets the verdicts that a short one does from %s", (gbnf) => {
  const grammar = new NativeGrammar(tokenizer, gbnf)
  const verdicts = grammar.allows(Int32Array.from(all))
  expect(new Set(verdicts).size).toBe(2)
  expect(grammar.allows(Int32Array.from(Array(100).fill(all).flat())).slice(0, all.length)).toEqual(verdicts)
})
