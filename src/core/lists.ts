/**
 * Takes an item out of a short list, and tells whether it was there. Such a list serves where items come and go all the
 * time: a long-lived `Set` would make a new table at every few deletions, which only V8's full collections free.
 */
export function removeFrom<T>(list: T[], item: T): boolean {
  const at = list.lastIndexOf(item);
  if (at >= 0) list.splice(at, 1);
  return at >= 0;
}
