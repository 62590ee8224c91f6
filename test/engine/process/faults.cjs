// Preloaded into a server's processes. It lets a request set off faults that no request should be able to cause.

const { writeSync } = require("node:fs")
const { isMainThread } = require("node:worker_threads")

/** Each `(` multiplies the ways to parse the text by 16, and llama.cpp compares every pair of them. */
const AMBIGUOUS = `root ::= ${[..."abcdefghijklmnop"].map((letter) => `"(" root "${letter}"`).join(" | ")}`

/** The watchdog's time passes three times as fast. */
function hurryWatchdog() {
  const { setInterval } = globalThis
  globalThis.setInterval = (tick, ms) => setInterval(tick, ms / 3)
}

function injectFaults(addon) {
  const { AddonGrammar, AddonContext } = addon
  addon.AddonGrammar = new Proxy(AddonGrammar, {
    construct(_, [gbnf, options]) {
      if (gbnf.includes("ABORT")) {
        writeSync(
          2,
          `${"error: an old and harmless one\n".repeat(1000)}ggml.c:1: GGML_ASSERT(cause) failed\n`,
        )
        process.abort()
      }
      const swapped = { RUNAWAY: AMBIGUOUS, REFUSE: "root ::= root" }[/RUNAWAY|REFUSE/.exec(gbnf)?.[0]]
      return new AddonGrammar(swapped || gbnf, options)
    },
  })
  addon.AddonContext = new Proxy(AddonContext, {
    construct(_, parameters) {
      const context = new AddonContext(...parameters)
      const { addToBatch } = context
      function faulty(sequence, position, tokens, logits) {
        const text = Buffer.from([...tokens]).toString("latin1")
        if (text.includes("BUG")) throw new TypeError("a bug of ours")
        // llama.cpp fails a batch that has an unknown token.
        const given = text.includes("FAIL") ? tokens.map(() => 1e6) : tokens
        return addToBatch.call(context, sequence, position, given, logits)
      }
      return Object.defineProperty(context, "addToBatch", { value: faulty })
    },
  })
}

if (!isMainThread) hurryWatchdog()
else if (process.argv[1].endsWith("engine.mjs")) {
  const { dlopen } = process
  process.dlopen = (module, ...rest) => {
    dlopen(module, ...rest)
    if (module.exports.AddonGrammar) injectFaults(module.exports)
  }
}
