import { createCipheriv } from "node:crypto"
import { monitorEventLoopDelay } from "node:perf_hooks"
import { pathToFileURL } from "node:url"
import sharp from "sharp"
import { cachedTools } from "../src/media/node/cached-tools.js"
import { ConverterPool } from "../src/media/node/converter-pool.js"
import { realNetwork } from "../src/media/node/network.js"
import type { Job } from "../src/media/tools.js"
import { pdf, plainImage, written } from "../test/support/documents.js"
import { CLI } from "../test/support/processes.js"
import { figure, printTable } from "./figures.js"

// The time to convert a file, and the longest that the server's event loop stalls meanwhile.

const CLAUDE = { side: 8000, pixels: Infinity, ratio: Infinity, bytes: 5 * 2 ** 20 }
const LINES = Array(60).fill(
  "The tide turns at a quarter past six, and the ferry leaves the north quay at seven.",
)

const reading = (pages: number): Job => ({
  type: "read-pdf",
  data: pdf(Array(pages).fill(written(...LINES))).toString("base64"),
})
const fitting = (file: Buffer): Job => ({ type: "fit-image", data: file.toString("base64"), limits: CLAUDE })

/** Noise, which no format compresses. */
function noise(width: number, height: number): Promise<Buffer> {
  const zeros = Buffer.alloc(16)
  const pixels = createCipheriv("aes-128-ctr", zeros, zeros).update(Buffer.alloc(width * height * 3))
  return sharp(pixels, { raw: { width, height, channels: 3 } })
    .png()
    .toBuffer()
}

const JOBS: Record<string, Job> = {
  "a PDF of 1 page": reading(1),
  "a PDF of 500 pages": reading(500),
  "a WebP of 1,280 × 800": fitting(await plainImage(1280, 800).webp().toBuffer()),
  "a PNG of 3,000 × 2,000 and 18 MB": fitting(await noise(3000, 2000)),
}

const rows: string[][] = []
for (const [name, job] of Object.entries(JOBS)) {
  const tools = cachedTools(
    new ConverterPool(new URL("converter.mjs", pathToFileURL(CLI))),
    realNetwork(() => undefined),
  )
  async function time(owner: string): Promise<number> {
    const start = performance.now()
    const outcome = await tools.convert(job, {
      owner,
      signal: new AbortController().signal,
      deadline: Infinity,
    })
    if ("obstacle" in outcome) throw new Error(outcome.obstacle)
    return performance.now() - start
  }
  const delay = monitorEventLoopDelay({ resolution: 1 })
  delay.enable()
  const times = [await time("one key"), await time("another key"), await time("another key")]
  rows.push([name, ...[...times, delay.max / 1e6].map(figure)])
}
printTable("Milliseconds", ["File", "First use", "Warm", "Cached", "Longest stall"], rows)
