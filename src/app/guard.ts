import { timingSafeEqual } from "hono/utils/buffer"
import { sha256 } from "hono/utils/crypto"
import { ProxyError } from "../../adapters/internal/errors.js"
import type { Config } from "../config/config.js"

export function isLoopback(hostname: string): boolean {
  return /^(localhost|127(\.\d{1,3}){3}|\[?::1\]?)$/i.test(hostname)
}

function isAddress(hostname: string): boolean {
  return /^(\d{1,3}(\.\d{1,3}){3}|\[[\da-f:.]+\])$/i.test(hostname)
}

/**
 * Keeps web pages out. A page can reach loopback under its own name (DNS rebinding), which shows in
 * `Host`, or post to us from its own site, which shows in `Origin`.
 */
export function checkSite(request: Request, url: URL, { server, keys }: Config): void {
  const host = request.headers.get("host") ?? url.host
  const hostname = host.replace(/:\d*$/, "").toLowerCase()
  const listed = server.allowed_hosts.some((name) => name.toLowerCase() === hostname)
  if (!isLoopback(hostname) && !listed && !(keys.length > 0 && isAddress(hostname))) {
    throw new ProxyError(
      "permission",
      `The Host "${hostname}" is refused. To serve it, list it in server.allowed_hosts.`,
    )
  }
  const origin = request.headers.get("origin")
  if (origin !== null && origin !== `http://${host}` && origin !== `https://${host}`) {
    throw new ProxyError(
      "permission",
      `The Origin "${origin}" is refused: other sites cannot call this server.`,
    )
  }
}

/** The key, from wherever some protocol's SDK puts it. */
function presentedKeys({ headers }: Request, url: URL): string[] {
  const bearer = headers.get("authorization")?.replace(/^Bearer\s+/i, "")
  const others = ["x-api-key", "x-goog-api-key", "api-key"].map((name) => headers.get(name))
  return [bearer, ...others, url.searchParams.get("key")].filter((key): key is string => Boolean(key))
}

/** Who is asking: a configured key's name or, where no key is required, a digest of whatever key was sent. */
export async function identifyCaller(request: Request, url: URL, { keys }: Config): Promise<string> {
  const presented = presentedKeys(request, url)
  if (keys.length === 0) return presented[0] ? `open:${await sha256(presented[0])}` : "open"
  for (const { name, secret } of keys) {
    for (const key of presented) if (await timingSafeEqual(secret, key)) return `key:${name}`
  }
  throw new ProxyError(
    "authentication",
    presented.length > 0 ? "The API key is not valid." : "An API key is required.",
  )
}
