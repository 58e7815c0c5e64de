import { expect, test } from "vitest";
import { Watcher } from "../../src/drivers/processor/watcher.ts";

const nextTurn = () => new Promise(setImmediate);

test("many waits for work that has long been pending keep the event loop only for a moment", async () => {
  const watcher = new Watcher({ arm() {}, listen() {}, rest() {} });
  let lingered = 0;
  const stream = {
    linger() {
      lingered++;
      for (const until = performance.now() + 1.1; performance.now() < until; );
    },
    collect() {},
  };
  watcher.watch(stream);
  await nextTurn();
  for (let wait = 0; wait < 100; wait++) watcher.answer(stream);
  expect(lingered).toBe(1);
  await nextTurn();
  expect(lingered).toBe(2);
});
