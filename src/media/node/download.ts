import { isIP } from "node:net"
import { mediaTypeFor } from "../../../adapters/files/content.js"
import { within } from "../../util/timers.js"
import type { InlineFile, Obstacle } from "../tools.js"
import { hostOf, type Network, type Reply } from "./network.js"
import { isPublicAddress } from "./public-address.js"

const LIMITS = { megabytes: 20, seconds: 20, redirects: 5 }
/** The type is read from this many bytes. */
const HEAD_BYTES = 1024
const REDIRECTS = [301, 302, 303, 307, 308]

type Download = { file: InlineFile } | Obstacle

/** Its message is the obstacle. */
class Refusal extends Error {}

/** A name that does not resolve is refused in the same words, so that callers cannot probe a private network's names. */
async function publicAddressOf(url: URL, network: Network): Promise<string> {
  if (url.protocol !== "http:" && url.protocol !== "https:")
    throw new Refusal("the URL leads to one that is not http or https")
  if (url.username || url.password) throw new Refusal("the URL holds a user name or a password")
  const host = hostOf(url)
  const addresses = isIP(host) ? [host] : await network.resolve(host).catch(() => [])
  const own = network.ownAddresses()
  const address = addresses.find((one) => isPublicAddress(one) && !own.includes(one))
  if (!address) throw new Refusal("the URL leads to a host that has no public address")
  return address
}

async function follow(first: URL, network: Network, signal: AbortSignal): Promise<Reply> {
  for (let url = first, redirects = 0; redirects <= LIMITS.redirects; redirects++) {
    const address = await publicAddressOf(url, network)
    signal.throwIfAborted()
    const reply = await network.get(url, address, signal)
    const { statusCode = 0, headers } = reply
    if (statusCode === 200) return reply
    reply.destroy()
    if (!REDIRECTS.includes(statusCode) || !headers.location)
      throw new Refusal(`the URL answers with status ${statusCode}`)
    url = new URL(headers.location, url)
  }
  throw new Refusal(`the URL redirects more than ${LIMITS.redirects} times`)
}

/** Nothing is decompressed, so the bound on the bytes received is the bound on memory. */
async function readBody(reply: Reply): Promise<Buffer> {
  const { "content-encoding": encoding = "identity", "content-length": stated } = reply.headers
  if (encoding !== "identity") throw new Refusal("the URL answers with a compressed body")
  const chunks: Uint8Array[] = []
  let length = 0
  for await (const chunk of reply) {
    length += chunk.length
    if (Math.max(length, Number(stated ?? 0)) > LIMITS.megabytes * 1e6)
      throw new Refusal(`the URL holds over ${LIMITS.megabytes} MB`)
    chunks.push(chunk)
  }
  if (length === 0) throw new Refusal("the URL holds nothing")
  return Buffer.concat(chunks)
}

/** Text becomes UTF-8. */
function toFile(bytes: Buffer, contentType = ""): InlineFile {
  const mediaType = mediaTypeFor(bytes.subarray(0, HEAD_BYTES), contentType)
  const charset = mediaType.startsWith("text/") ? /charset="?([\w-]+)/i.exec(contentType)?.[1] : undefined
  const content = charset ? Buffer.from(new TextDecoder(charset).decode(bytes)) : bytes
  return { mediaType, data: content.toString("base64") }
}

async function fetchFile(url: string, network: Network, signal: AbortSignal): Promise<Download> {
  try {
    const reply = await follow(new URL(url), network, signal)
    return { file: toFile(await readBody(reply), reply.headers["content-type"]) }
  } catch (error) {
    if (error instanceof Refusal) return { obstacle: error.message }
    // The error's message would name the address, or the proxy.
    const { code = "unknown error" } = error as NodeJS.ErrnoException
    return { obstacle: `the URL cannot be fetched (${code})` }
  }
}

/** Fetches a URL from public addresses only. Each hop connects to the very address that was checked. */
export async function download(url: string, network: Network, signal: AbortSignal): Promise<Download> {
  signal.throwIfAborted()
  const connection = new AbortController()
  const result = await within(LIMITS.seconds * 1000, fetchFile(url, network, connection.signal), signal)
  connection.abort()
  signal.throwIfAborted()
  return result ?? { obstacle: `the URL takes over ${LIMITS.seconds} seconds to fetch` }
}
