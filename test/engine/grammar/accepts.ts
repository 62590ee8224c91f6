import { runtime } from "../../support/in-process.js"

/** Whether llama.cpp itself accepts the whole text. It throws if llama.cpp refuses the grammar. */
export function accepts(gbnf, text) {
  return new runtime.addon.AddonGrammar(gbnf).isTextCompatible(text)
}
