import { configError } from "../config/errors.js"
import type { Environment } from "../config/provider.js"
import { isLoopback } from "../util/loopback.js"

function read(env: Environment, name: string): string {
  return (env[name.toLowerCase()] || env[name] || "").trim()
}

/** As in curl, an entry covers its subdomains, with or without a dot or a star before it. It may name a port. */
function isExempt({ hostname, port, protocol }: URL, noProxy: string): boolean {
  const withPort = `${hostname}:${port || (protocol === "https:" ? 443 : 80)}`
  return noProxy
    .toLowerCase()
    .split(/[\s,]+/)
    .filter(Boolean)
    .map((entry) => entry.replace(/^\*?\./, ""))
    .some((entry) => entry === "*" || [hostname, withPort].some((host) => `.${host}`.endsWith(`.${entry}`)))
}

/**
 * The proxy that `HTTPS_PROXY`, `HTTP_PROXY` and `NO_PROXY` choose for a URL. Providers and the tunnel have
 * different HTTP clients, and this keeps them to one rule. Loopback is never proxied, since that would be the proxy's own.
 */
export function proxyFor(url: URL, env: Environment): string | undefined {
  const variable = url.protocol === "https:" ? "HTTPS_PROXY" : "HTTP_PROXY"
  const given = read(env, variable)
  if (!given || isLoopback(url.hostname) || isExempt(url, read(env, "NO_PROXY"))) return undefined
  const proxy = given.includes("://") ? given : `http://${given}`
  if (/^https?:/i.test(proxy) && URL.canParse(proxy)) return proxy
  // The value is not quoted, since it may hold a password.
  throw configError(variable, "", "must be an http:// or https:// URL")
}
