import fc from "fast-check"

/** `DRAGOMAN_FUZZ=100` makes every fuzz test a hundred times as long. The seed is fixed, so a failure repeats. */
export const FUZZ_SCALE = Number(process.env.DRAGOMAN_FUZZ) || 1

/** Far above what any small input needs on a busy machine: these catch a loop or an allocation that runs away. */
const CAPS = { ms: 5000, bytes: 256e6 }

/** Runs `check` on `runs` generated inputs, and fails if one of them takes too much time or memory. */
export function fuzz(arbitrary, check, runs = 300) {
  const held = () => process.memoryUsage.rss()
  fc.assert(
    fc.property(arbitrary, (input) => {
      const [began, before] = [performance.now(), held()]
      check(input)
      if (performance.now() - began > CAPS.ms) throw new Error(`It took over ${CAPS.ms} ms`)
      if (held() - before > CAPS.bytes) throw new Error(`It took over ${CAPS.bytes} bytes`)
    }),
    { seed: 15, numRuns: runs * FUZZ_SCALE },
  )
}

/** One of the texts, with pieces cut out, repeated or replaced by one of `fragments`. */
export function mutated(texts, fragments) {
  const edit = fc.record({
    at: fc.nat(),
    length: fc.nat(30),
    put: fc.option(fc.constantFrom("", ...fragments)),
  })
  return fc.tuple(fc.constantFrom(...texts), fc.array(edit, { maxLength: 5 })).map(([text, edits]) =>
    edits.reduce((so, { at, length, put }) => {
      const from = at % (so.length + 1)
      return so.slice(0, from) + (put ?? so.slice(from, from + length).repeat(2)) + so.slice(from + length)
    }, text),
  )
}
