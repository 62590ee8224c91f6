const KEY_ITEM = "dragoman-key"

/** The admin key lasts as long as the tab. */
export const key = {
  get: (): string => sessionStorage.getItem(KEY_ITEM) ?? "",
  set: (value: string): void => sessionStorage.setItem(KEY_ITEM, value),
}

export class ApiError extends Error {
  constructor(
    readonly status: number,
    message: string,
  ) {
    super(message)
  }
}

export async function fetchJson<Answer>(path: string): Promise<Answer> {
  const response = await fetch(`inspector/${path}`, {
    headers: key.get() ? { authorization: `Bearer ${key.get()}` } : {},
  })
  const body = await response.json()
  if (!response.ok) throw new ApiError(response.status, body.error.message)
  return body
}

/** The server's address as this browser reaches it. */
export const address = new URL(".", location.href).href.replace(/\/$/, "")
