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

/** Replacements for llama.cpp's functions, each made from the real one. */
const FAULTY = {
  llama_sampler_init_grammar: (real) => (vocabulary, gbnf, root) => {
    if (gbnf.includes("ABORT")) {
      writeSync(2, `${"error: an old and harmless one\n".repeat(1000)}ggml.c:1: GGML_ASSERT(cause) failed\n`)
      process.abort()
    }
    const swapped = { RUNAWAY: AMBIGUOUS, REFUSE: "root ::= root" }[/RUNAWAY|REFUSE/.exec(gbnf)?.[0]]
    return real(vocabulary, swapped || gbnf, root)
  },
  llama_batch_ext_add_token(real) {
    let latest = ""
    return (batch, sequence, token) => {
      latest = latest.slice(-3) + String.fromCharCode(token)
      if (latest.endsWith("BUG")) throw new TypeError("a bug of ours")
      // llama.cpp fails a batch that has an unknown token.
      return real(batch, sequence, latest === "FAIL" ? 1e6 : token)
    }
  },
}

function injectFaults(koffi) {
  const { load } = koffi
  koffi.load = (...args) => {
    const library = load(...args)
    function func(name, ...types) {
      const real = library.func(name, ...types)
      return FAULTY[name]?.(real) ?? real
    }
    return { func, symbol: (name) => library.symbol(name) }
  }
}

if (!isMainThread) hurryWatchdog()
else if (process.argv[1].endsWith("engine.mjs")) {
  const { dlopen } = process
  process.dlopen = (module, path, ...rest) => {
    dlopen(module, path, ...rest)
    if (path.endsWith("koffi.node")) injectFaults(module.exports)
  }
}
