import fc from "fast-check"
import { text } from "./fake-runner.js"

/** `true` once in so many times. */
export const oneIn = (times) => fc.nat(times - 1).map((drawn) => drawn === times - 1)

/** A few texts, so that prompts often share a prefix, extend each other, or differ by a deletion. */
const SYSTEM_PROMPTS = [text("S", 300), text("T", 20)]
const MESSAGES = [text("a", 280), text("b", 90), text("b", 30), text("c", 1)]

/** A request for a slot, and the boundaries in its prompt. */
export const conversations = fc
  .record({
    system: fc.constantFrom(SYSTEM_PROMPTS[0], ...SYSTEM_PROMPTS),
    messages: fc.array(fc.constantFrom(...MESSAGES), { minLength: 1, maxLength: 3 }),
    owner: fc.constantFrom("alice", "alice", "bob"),
    reuse: oneIn(8).map((off) => !off),
    minShiftedChunk: fc.constantFrom(undefined, undefined, 25),
    slotId: fc.oneof({ arbitrary: fc.constant(undefined), weight: 4 }, fc.nat(4)),
  })
  .map(({ system, messages, ...request }) => {
    const history = [system, ...messages].flat()
    return {
      request: { ...request, prompt: [...history, ...text("G", 3)] },
      boundaries: [
        [system.length, "system"],
        [history.length, "turn"],
      ],
    }
  })

export const runnerFailures = fc.constantFrom("fork", "save", "write", "load", "restore")

/** What a slot may hold when it is assigned to a request. Returns the rules that it breaks. */
export function brokenRules({ prompt, owner, reuse, minShiftedChunk }, slot, { cells, tokens }) {
  const rules = {
    "the slot's record matches the runner's state": slot.tokens.join() === tokens.join(),
    "the state is a prefix of the prompt": tokens.every((token, at) => token === prompt[at]),
    "the prompt's last token is left to evaluate": tokens.length < prompt.length,
    "no token is another owner's": cells.every((cell) => cell.owner === owner),
    "an approximate state goes only to those who ask":
      minShiftedChunk || !cells.some((cell) => cell.approximate),
    "without reuse the slot is empty": reuse || tokens.length === 0,
  }
  return Object.keys(rules).filter((rule) => !rules[rule])
}
