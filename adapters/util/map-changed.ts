/** Maps a list, and leaves out each result that is `undefined`. If nothing changes, it returns the list itself. */
export function mapChanged<Item>(list: Item[], change: (item: Item, at: number) => Item | undefined): Item[] {
  let changed: Item[] | undefined
  for (let at = 0; at < list.length; at++) {
    const item = change(list[at] as Item, at)
    if (item !== list[at]) changed ??= list.slice(0, at)
    if (item !== undefined) changed?.push(item)
  }
  return changed ?? list
}
