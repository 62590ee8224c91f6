import { lookup } from "node:dns/promises"
import type { IncomingHttpHeaders } from "node:http"
import { isIP } from "node:net"
import { networkInterfaces } from "node:os"

export interface Reply extends AsyncIterable<Uint8Array> {
  statusCode?: number
  headers: IncomingHttpHeaders
  destroy(): void
}

/** All that a download asks of the outside. */
export interface Network {
  resolve(hostname: string): Promise<string[]>
  /** This machine's addresses. A request to a public one of them would not pass the firewall. */
  ownAddresses(): string[]
  /** Asks `address` for the URL, with no look-up of its own. It follows no redirect. */
  get(url: URL, address: string, signal: AbortSignal): Promise<Reply>
}

export function hostOf({ hostname }: URL): string {
  return hostname.replace(/^\[|\]$/g, "")
}

/** `proxyFor` gives the user's HTTP proxy for a URL. That is asked for a tunnel to the address, and resolves no name. */
export function realNetwork(proxyFor: (url: URL) => string | undefined): Network {
  return {
    resolve: async (hostname) => (await lookup(hostname, { all: true })).map(({ address }) => address),
    ownAddresses: () =>
      Object.values(networkInterfaces()).flatMap((list = []) => list.map(({ address }) => address)),
    async get(url, address, signal) {
      const { get } = await (url.protocol === "https:" ? import("node:https") : import("node:http"))
      const proxy = proxyFor(url)
      const agent = proxy ? new (await import("https-proxy-agent")).HttpsProxyAgent(proxy, { signal }) : false
      const host = hostOf(url)
      const options = {
        host: address,
        port: url.port || (url.protocol === "https:" ? 443 : 80),
        path: url.pathname + url.search,
        // The certificate is checked against this name.
        servername: isIP(host) ? undefined : host,
        headers: { host: url.host, "user-agent": "dragoman", accept: "*/*", "accept-encoding": "identity" },
        agent,
        signal,
      }
      return new Promise((resolve, reject) => get(options, resolve).on("error", reject))
    },
  }
}
