import { useEffect, useState } from "preact/hooks"

/** The page's current view. It is kept in the URL, as in `#requests/req_1/raw?status=failed`, so it can be linked. */
export interface PageRoute {
  view: string
  id?: string
  tab?: string
  query: Record<string, string>
}

function currentRoute(): PageRoute {
  const [, path = "", query] = /^#?([^?]*)\??(.*)$/s.exec(location.hash) ?? []
  const [view = "", id, tab] = path.split("/")
  // The id becomes part of a path, so a link must not be able to put anything else there.
  return {
    view,
    id: id?.replace(/[^\w-]/g, "") || undefined,
    tab,
    query: Object.fromEntries(new URLSearchParams(query)),
  }
}

export function linkTo({ view, id, tab, query = {} }: Partial<PageRoute>): string {
  const search = String(new URLSearchParams(Object.entries(query).filter(([, value]) => value)))
  return `#${[view, id, id && tab].filter(Boolean).join("/")}${search && `?${search}`}`
}

/** Goes there without an entry in the browser's history, as typing in a filter should. */
export function replaceRoute(route: PageRoute): void {
  history.replaceState(null, "", linkTo(route))
  dispatchEvent(new HashChangeEvent("hashchange"))
}

/** A handler that puts a control's value into the route's query. */
export function querySetter(route: PageRoute, name: string): (value: string) => void {
  return (value) => replaceRoute({ ...route, query: { ...route.query, [name]: value } })
}

export function useRoute(): PageRoute {
  const [route, setRoute] = useState(currentRoute)
  useEffect(() => {
    const update = (): void => setRoute(currentRoute())
    addEventListener("hashchange", update)
    update()
    return () => removeEventListener("hashchange", update)
  }, [])
  return route
}
