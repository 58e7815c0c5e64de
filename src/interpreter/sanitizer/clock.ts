/**
 * A vector clock: a time for each whole-number key, 0 where none is set. It is an immutable tree, whose root holds
 * key 0 and whose two children hold the odd and the even keys above that. Clocks that descend from each other share
 * most of their nodes, so a join costs only as much as they differ, even with a million threads in them.
 */
export type Clock = { readonly time: number; readonly odd: Clock; readonly even: Clock } | undefined;

const below = (key: number): number => Math.floor((key - 1) / 2);

export function timeOf(clock: Clock, key: number): number {
  if (!clock) return 0;
  return key === 0 ? clock.time : timeOf(key & 1 ? clock.odd : clock.even, below(key));
}

/** The clock with the key's time raised to `time`. */
export function advance(clock: Clock, key: number, time: number): Clock {
  const own = clock?.time ?? 0;
  if (key === 0) return own >= time ? clock : { time, odd: clock?.odd, even: clock?.even };
  const child = key & 1 ? clock?.odd : clock?.even;
  const raised = advance(child, below(key), time);
  if (raised === child) return clock;
  return key & 1 ? { time: own, odd: raised, even: clock?.even } : { time: own, odd: clock?.odd, even: raised };
}

/** The later time for every key. */
export function join(a: Clock, b: Clock): Clock {
  if (a === b || !b) return a;
  if (!a) return b;
  const time = Math.max(a.time, b.time);
  const odd = join(a.odd, b.odd);
  const even = join(a.even, b.even);
  if (time === a.time && odd === a.odd && even === a.even) return a;
  return time === b.time && odd === b.odd && even === b.even ? b : { time, odd, even };
}
