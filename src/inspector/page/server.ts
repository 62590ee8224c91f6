const KEY_ITEM = "dragoman-key"
/** A server that is frozen accepts connections and never answers. Asking providers for their models takes up to 3 s. */
const TIMEOUT_MS = 5000

/** The admin key lasts as long as the tab. */
export const key = {
  get: (): string => sessionStorage.getItem(KEY_ITEM) ?? "",
  set: (value: string): void => sessionStorage.setItem(KEY_ITEM, value),
}

/** The server's address as this browser reaches it. */
export const address = new URL(".", location.href).href.replace(/\/$/, "")

/** The server answered, with an error. */
export class ApiError extends Error {
  constructor(
    readonly status: number,
    message: string,
  ) {
    super(message)
  }
}

export function isRefusal(error: unknown): error is ApiError {
  return error instanceof ApiError && (error.status === 401 || error.status === 403)
}

export async function fetchText(path: string, timeoutMs = TIMEOUT_MS): Promise<string> {
  const response = await fetch(address + path, {
    headers: key.get() ? { authorization: `Bearer ${key.get()}` } : {},
    signal: AbortSignal.timeout(timeoutMs),
  })
  if (!response.ok) throw new ApiError(response.status, (await response.json()).error.message)
  return response.text()
}
