import { text } from "node:stream/consumers"
import { listen } from "./provider.js"

export const PAGES = [
  { title: "Tides", url: "https://sea.example/tides", text: "High tide is at 6:14." },
  { title: "Moon", url: "https://sky.example/moon_(phase)", text: "The moon is full." },
]

/** SearXNG, Brave and Tavily at one address, under their names. Each refuses what the real one refuses. */
export async function searchEngines() {
  const engines = { queries: [], status: undefined, url: "" }
  const listing = (field) => PAGES.map(({ text, ...page }) => ({ ...page, [field]: text }))
  function answer({ method, headers }, { pathname, searchParams }, body) {
    switch (`${method} ${pathname}`) {
      case "GET /searxng/search":
        if (searchParams.get("format") !== "json") return [200, "<html>"]
        return [200, { results: listing("content") }, searchParams.get("q")]
      case "GET /brave/res/v1/web/search":
        if (headers["x-subscription-token"] !== "search-key" || searchParams.get("q").length > 400)
          return [422, {}]
        return [200, { web: { results: listing("description") } }, searchParams.get("q")]
      case "POST /tavily/search":
        if (headers.authorization !== "Bearer search-key") return [401, {}]
        return [200, { results: listing("content") }, JSON.parse(body).query]
      default:
        return [404, {}]
    }
  }
  engines.url = await listen(async (request, response) => {
    const [status, body, query] = answer(request, new URL(request.url, engines.url), await text(request))
    engines.queries.push(query)
    response.writeHead(engines.status ?? status, { location: "/elsewhere" }).end(JSON.stringify(body))
  })
  return engines
}

export const searchToml = ({ url }, engine = "searxng") =>
  `[search]\nengine = "${engine}"\nbase_url = "${url}/${engine}/"\napi_key_env = "SEARCH_KEY"\n`
