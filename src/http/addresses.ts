import type { BaseAdapter } from "../../adapters/base.js"
import type { Route } from "../../adapters/routes.js"

// People type a base URL without its version, with it where the client adds it too, or with a slash at the end.
// Each such address is a route of its own, so no request has its path rewritten or is matched twice.

/** A route at one of its addresses. */
export interface Address {
  adapter: BaseAdapter
  route: Route
  /** A Hono path pattern. */
  path: string
  /** Turns a request's path, which matches the pattern, into the one that the protocol documents. */
  canonical(path: string): string
}

/** Azure's clients put the model's name in the path, in this parameter. */
export const DEPLOYMENT = "deployment"
const AZURE_PREFIXES = ["/openai", "/openai/v1", `/openai/deployments/:${DEPLOYMENT}`]

/** What may stand in place of a route's first segment, such as `/v1` or `/api`. */
function otherPrefixes(own: string, { name }: BaseAdapter): string[] {
  if (own === "") return ["/v1"]
  if (own !== "/v1") return [`/v1${own}`, own + own]
  return ["", "/v1/v1", "/v1/", "//v1", ...(name.startsWith("openai") ? AZURE_PREFIXES : [])]
}

function otherAddresses({ adapter, route }: Address): Address[] {
  const [own = ""] = /^\/(v1\w*|api)(?=\/)/.exec(route.path) ?? []
  return otherPrefixes(own, adapter).map((prefix) => {
    const segments = prefix.split("/").length
    const canonical = (path: string): string => [own, ...path.split("/").slice(segments)].join("/")
    return { adapter, route, path: prefix + route.path.slice(own.length), canonical }
  })
}

function ownAddresses(adapter: BaseAdapter): Address[] {
  return adapter.routes.map((route) => ({ adapter, route, path: route.path, canonical: (path) => path }))
}

/** In the order in which to ask them. The routes of `added` adapters are served only where they say. */
export function addressesOf(added: readonly BaseAdapter[], builtIn: readonly BaseAdapter[]): Address[] {
  const documented = builtIn.flatMap(ownAddresses)
  const all = [...added.flatMap(ownAddresses), ...documented, ...documented.flatMap(otherAddresses)]
  // A route with a condition must be asked before the one that takes its path unconditionally.
  return all.sort((a, b) => Number(!a.route.when) - Number(!b.route.when))
}
