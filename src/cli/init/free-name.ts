/** The name, or else the first of `name-2`, `name-3` and so on that is free. */
export function freeName(name: string, isTaken: (name: string) => boolean, separator = "-"): string {
  let free = name
  for (let count = 2; isTaken(free); count++) free = `${name}${separator}${count}`
  return free
}
