import { availableParallelism, cpus } from "node:os"
import { setup as makeScratch } from "../test/support/scratch.js"
import { runOnStandIns } from "./engine/on-stand-ins.js"
import { compareThroughput, compareWarmStarts } from "./engine/on-trained-models.js"
import { readOptions } from "./engine/options.js"

// Dragoman's engine against llama-server, over HTTP. engine/options.ts lists the flags.
// For a machine without a checkout, this file can be bundled: `esbuild --bundle --platform=node --format=esm`.

const options = readOptions()
const removeScratch = makeScratch()
try {
  console.log(`${cpus()[0]?.model}, ${availableParallelism()} processors, Node ${process.version}`)
  for (const part of options.parts) {
    if (part === "throughput") await compareThroughput(options)
    else if (part === "warm") await compareWarmStarts(options)
    else await runOnStandIns(part, options)
  }
} finally {
  removeScratch()
}
